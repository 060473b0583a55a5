/* Source to a module and its signatures. Compiling needs no device and loads no driver; it happens in child processes
 * under limits of time and memory, is cached on disk, and may be asked for by many threads at once. */
#ifndef LATHE_COMPILE_COMPILE_H
#define LATHE_COMPILE_COMPILE_H

#include "base/hash.h"
#include "compile/signature/type.h"
#include "device/device.h"

typedef struct {
    const char *path;
    Language language;
    /* Names as a user types them: `ns::scale<float,4>`, an overload `f(float*, int)`, or a linker name. Templates are
     * instantiated. With none, the program lists the kernels that the file itself defines or instantiates. */
    Strings kernels;
    Strings defines; /* NAME or NAME=VALUE */
    Strings include_dirs, includes, options;
    Strings libraries;    /* host functions: names such as "cublas" */
    const char *standard; /* "c++17", or NULL */
    const char *arch;     /* "sm_90a", or NULL for the device's */
    bool debug, line_info;
    bool no_default_options;
    bool checked;            /* as in ModuleSource */
    bool skip_signatures;    /* the caller has them already: parameters may be missing from the result */
    bool wants_intermediate; /* OpenCL on a CPU, where making the binary takes another compile */
    double timeout_seconds;  /* 0: the default */
    /* The source itself, or NULL to read it from `path`. With a text, `path` need not exist: it is the name in
     * messages, and its folder is searched for headers. Not for a cubin. */
    const char *text;
    bool needs_own_folder; /* set by the compiler's driver, not by its caller */
} CompileRequest;

typedef struct {
    const char *name;   /* readable, with template arguments */
    const char *symbol; /* the linker's */
    Fields parameters;
    uint32_t required_block[3];              /* from reqd_work_group_size; zeros: none */
    const char *overload;                    /* the name with its parameter types, which tells overloads apart */
    KernelUsage usage;                       /* as far as the compiler said */
    int spill_store_bytes, spill_load_bytes; /* -1: unknown */
} KernelInfo;

/* A __device__ or __constant__ variable. */
typedef struct {
    const char *name, *symbol;
    const Type *type;
    bool is_constant;
} VariableInfo;

typedef struct {
    ModuleSource module;
    Bytes intermediate;       /* PTX; for OpenCL, once loaded, the program's binary */
    const char *log;          /* filled in after a failure too */
    const char *compiler;     /* such as "nvrtc 13.0" */
    const char *arch;         /* of a cubin, such as "sm_90a"; else NULL */
    LIST(KernelInfo) kernels; /* those asked for, in that order, or else all */
    LIST(VariableInfo) variables;
    Strings dependencies; /* the source and the user's headers that it read; filled in after a failure too */
    Hash code_hash;       /* equal for equal machine code, whatever macros led to it */
    bool was_cached;
} Program;

/* By the file's extension. */
bool language_of_file(const char *path, Language *language);
/* OpenCL C, or the PTX that NVIDIA's OpenCL driver makes of it. */
bool file_is_opencl(const char *path);

/* Changes with the route's compilers, and with the environment variables that they read. Machines that are set up alike
 * give the same, so it suits what they share; it is too coarse for the key of a cache. */
Hash compilers_identity(Route route);

/* Uses only the target's route and compute capability. A compile error is STATUS_COMPILE_FAILED, with the compiler's
 * diagnostics; a kernel name that matches none or several is STATUS_BAD_INPUT, with the candidates. */
bool compile_program(Arena *arena, const CompileRequest *given, const DeviceInfo *target, Program *program, Error *err);
/* Loads the program, and completes what only the driver knows: all of an OpenCL source's build, kernels and
 * parameters, and the parameter sizes of a cubin. */
Module *program_load(Arena *arena, Device *device, const CompileRequest *given, Program *program, Error *err);

#endif
