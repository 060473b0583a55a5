/* Replaces PTX's mbarrier instructions with atomics, and its plain bulk copies with loops, which the translator has for
 * every device. */
#ifndef LATHE_COMPILE_CLANG_MBARRIER_H
#define LATHE_COMPILE_CLANG_MBARRIER_H

#include "base/text.h"

/* Copies of tensors, multicasts and whatever has a guard stay as they are, so their kernels are refused by name. */
const char *lower_mbarriers(Arena *arena, const char *ptx);

#endif
