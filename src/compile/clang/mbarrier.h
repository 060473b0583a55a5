/* Replaces PTX's mbarrier instructions with atomics, which the translator has for every device. */
#ifndef LATHE_COMPILE_CLANG_MBARRIER_H
#define LATHE_COMPILE_CLANG_MBARRIER_H

#include "base/text.h"

/* Forms that count bytes, reach a cluster or have a guard stay as they are, so their kernels are refused by name. */
const char *lower_mbarriers(Arena *arena, const char *ptx);

#endif
