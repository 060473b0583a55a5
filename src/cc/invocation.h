/* A command line in nvcc's syntax, sorted into what each step of the build needs. */
#ifndef LATHE_CC_INVOCATION_H
#define LATHE_CC_INVOCATION_H

#include "compile/clang/clang_cuda.h"

typedef enum {
    GOAL_LINK,
    GOAL_ARCHIVE,
    GOAL_OBJECTS,
    GOAL_DEVICE_LINK,
    GOAL_PTX,
    GOAL_PREPROCESS,
    GOAL_DEPENDENCIES,
    GOAL_VERSION,
    GOAL_HOST_VERSION, /* the host options ask the host's compiler about itself */
} Goal;

typedef enum { INPUT_CUDA, INPUT_C, INPUT_CXX, INPUT_LINKED } InputKind;

/* A source, or in its place among them an object, a library or an option of the linker. */
typedef struct {
    InputKind kind;
    const char *word;
} Input;

typedef struct {
    Goal goal;
    const char *output, *output_directory;
    LIST(Input) inputs;
    ClangCuda cuda;            /* all but the path; its options and host options also serve for C and C++ files */
    const char *standard;      /* "-std=c++17", for all but C files */
    const char *host_compiler; /* for C and C++ files and for linking; NULL: the system's */
    Strings link_options;
    const char *temps_directory; /* where to keep each stage's files, or NULL */
    bool writes_rule, adds_phony_rules;
    const char *rule_path, *rule_target;
    bool uses_openmp;
    bool is_verbose, is_quiet, forwards_unknown_options, runs_program;
    Strings run_arguments;
} Invocation;

/* After a failure, `is_verbose` is still set if -v came before the mistake. */
bool invocation_parse(Arena *arena, Strings words, Invocation *invocation, Error *err);

#endif
