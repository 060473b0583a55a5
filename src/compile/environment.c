#include "compile/environment.h"

#include <stdlib.h>

typedef enum { HOLDS_INCLUDE_DIRS, HOLDS_LIBRARY_DIRS, HOLDS_OPTIONS, HOLDS_OTHER } VariableKind;

static const struct {
    const char *name;
    VariableKind kind;
} variables[] = {
    /* gcc, clang and the linker */
    {"CPATH", HOLDS_INCLUDE_DIRS},
    {"C_INCLUDE_PATH", HOLDS_INCLUDE_DIRS},
    {"CPLUS_INCLUDE_PATH", HOLDS_INCLUDE_DIRS},
    {"LIBRARY_PATH", HOLDS_LIBRARY_DIRS},
    {"CCC_OVERRIDE_OPTIONS", HOLDS_OPTIONS},
    {"COMPILER_PATH", HOLDS_OTHER},
    {"GCC_EXEC_PREFIX", HOLDS_OTHER},
    {"LD_RUN_PATH", HOLDS_OTHER},
    {"SOURCE_DATE_EPOCH", HOLDS_OTHER},
    /* nvcc, and the variables that its nvcc.profile adds to */
    {"NVCC_PREPEND_FLAGS", HOLDS_OPTIONS},
    {"NVCC_APPEND_FLAGS", HOLDS_OPTIONS},
    {"NVCC_CCBIN", HOLDS_OTHER},
    {"INCLUDES", HOLDS_OPTIONS},
    {"SYSTEM_INCLUDES", HOLDS_OPTIONS},
    {"LIBRARIES", HOLDS_OPTIONS},
    {"CUDAFE_FLAGS", HOLDS_OPTIONS},
    {"PTXAS_FLAGS", HOLDS_OPTIONS},
    /* OpenCL drivers */
    {"POCL_EXTRA_BUILD_FLAGS", HOLDS_OPTIONS},
    {"AMD_OCL_BUILD_OPTIONS", HOLDS_OPTIONS},
    {"AMD_OCL_BUILD_OPTIONS_APPEND", HOLDS_OPTIONS},
};

void hash_add_compiler_environment(Hash *hash) {
    for (size_t i = 0; i < COUNT(variables); i++)
        hash_add_string(hash, getenv(variables[i].name));
}

static Strings values_of_kind(Arena *arena, VariableKind kind) {
    Strings values = {0};
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *value = variables[i].kind == kind ? getenv(variables[i].name) : NULL;
        if (value && *value)
            LIST_PUSH(arena, values, value);
    }
    return values;
}

/* An empty entry in such a list stands for the current folder. */
static Strings folders_of_kind(Arena *arena, VariableKind kind) {
    Strings lists = values_of_kind(arena, kind), folders = {0};
    LIST_EACH (list, lists) {
        Strings entries = split(arena, *list, ':');
        LIST_EACH (entry, entries)
            LIST_PUSH(arena, folders, **entry ? *entry : ".");
    }
    return folders;
}

Strings environment_include_dirs(Arena *arena) {
    return folders_of_kind(arena, HOLDS_INCLUDE_DIRS);
}

Strings environment_library_dirs(Arena *arena) {
    return folders_of_kind(arena, HOLDS_LIBRARY_DIRS);
}

Strings environment_options(Arena *arena) {
    return values_of_kind(arena, HOLDS_OPTIONS);
}
