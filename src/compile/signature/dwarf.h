/* Parameters and types from the DWARF that NVRTC, nvcc, clang and gcc write. */
#ifndef LATHE_COMPILE_SIGNATURE_DWARF_H
#define LATHE_COMPILE_SIGNATURE_DWARF_H

#include "base/file.h"
#include "compile/signature/type.h"

typedef struct DebugInfo DebugInfo;

/* A function that the object defines. Clang's host stub of a kernel goes by the kernel's names. */
typedef struct {
    const char *name;   /* with its namespaces */
    const char *symbol; /* the name again, where the compiler gave no other */
    bool is_external, is_kernel_stub;
    struct DebugEntry *entry;
} DebugFunction;

typedef LIST(DebugFunction) DebugFunctions;

/* An object file, a shared object or a cubin. NULL if it has no DWARF. It stays open as long as the arena. */
DebugInfo *debug_info_open(Arena *arena, Bytes elf);
DebugFunctions debug_info_functions(const DebugInfo *info);
/* These give NULL for what is not there. */
const DebugFunction *debug_info_function(DebugInfo *info, const char *symbol);
const DebugFunction *debug_info_function_at(DebugInfo *info, uint64_t address);
const Type *debug_info_variable_type(DebugInfo *info, const char *symbol);
const char *debug_function_file(const DebugFunction *function);

Fields debug_function_parameters(DebugInfo *info, const DebugFunction *function);
const Type *debug_function_result(DebugInfo *info, const DebugFunction *function);

/* The DWARF of a PTX text, which has it as lists of bytes, as an ELF file; empty if there is none. Leaving out ptxas
 * makes a debug build three times as fast. */
Bytes debug_elf_from_ptx(Arena *arena, const char *ptx);

#endif
