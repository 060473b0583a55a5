/* What no flag of clang's can do is done to its LLVM IR, as text. */
#ifndef LATHE_COMPILE_CLANG_IR_WORKAROUNDS_H
#define LATHE_COMPILE_CLANG_IR_WORKAROUNDS_H

#include "ptx/ptx.h"

/* For the device pass's IR before optimisation. Keeps the variables of unnamed namespaces, and with `has_wide_helpers`
 * turns the 128-bit operations that PTX lacks into calls of lathe/device_wide_integers.h. */
const char *correct_device_ir(Arena *arena, const char *ir, int clang_version, bool has_wide_helpers);

/* For the host pass's IR of relocatable code, whose device code is `module`. Lets the host's linker see what that
 * shares with other files. */
const char *expose_device_symbols(Arena *arena, const char *ir, const PtxModule *module);

#endif
