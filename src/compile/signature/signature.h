/* What a module holds, read from its code. Parameters and variables get their sizes here, and what a mangled name says
 * of their types; debug information then improves on that. */
#ifndef LATHE_COMPILE_SIGNATURE_SIGNATURE_H
#define LATHE_COMPILE_SIGNATURE_SIGNATURE_H

#include "compile/compile.h"
#include "compile/signature/dwarf.h"

/* These fill in the program's kernels, variables and hash. */
bool signature_read_cubin(Arena *arena, Bytes bytes, Program *program, Error *err);
bool signature_read_ptx(Arena *arena, const char *ptx, Program *program, Error *err);

/* The new kernel is valid until the next is added. */
KernelInfo *signature_add_kernel(Arena *arena, Program *program, const char *symbol);
/* Leaves out what compilers and NVIDIA's libraries define for themselves. */
void signature_add_variable(Arena *arena, Program *program, const char *symbol, size_t size_bytes, bool is_constant);

/* Takes the spills from what `ptxas -v` printed. */
void signature_add_report(Arena *arena, Program *program, const char *report);
/* `debug` may be NULL. */
void signature_add_types(Arena *arena, Program *program, DebugInfo *debug);

/* Keeps the kernels that are named, in that order, or with no names all of them. symbols[i], where it is there and not
 * empty, is what the compiler made of names[i]. Leaves the program as it was after a failure. */
bool signature_select(Arena *arena, Program *program, Strings names, Strings symbols, Error *err);

#endif
