#include "explain/source/find_ptx.h"

#include <string.h>

#include "base/cache.h"
#include "base/scratch.h"
#include "compile/clang/clang_cuda.h"
#include "compile/compiler_process.h"
#include "compile/request.h"

/* Nothing refers to these, and clang 14 puts some in the middle of a call. */
static const char *without_debug_labels(Arena *arena, const char *ptx) {
    Strings lines = split(arena, ptx, '\n');
    LIST_EACH (line, lines)
        if ((starts_with(*line, "Ltmp") || starts_with(*line, "$L__tmp")) && ends_with(*line, ":"))
            *line = "";
    return strings_join(arena, lines, "\n");
}

static const char *run_clang(Arena *arena, const CompileRequest *request, Command command, const char *text,
                             Error *err) {
    const char *folder = temporary_directory(arena, err), *log;
    if (!folder)
        return NULL;

    const char *source = path_join(arena, folder, "unit.cl"), *output = path_join(arena, folder, "unit.ptx");
    STRINGS_ADD(arena, &command.argv, "-o", output, source);
    if (!file_write_text(source, text, err) || !run_compiler(arena, request, command, &log, err))
        return NULL;

    const char *ptx = file_read_text(arena, output, LARGEST_OUTPUT_BYTES, err);
    return ptx ? without_debug_labels(arena, ptx) : NULL;
}

/* Drivers keep their code to themselves, so OpenCL C is compiled once more, as for an NVIDIA GPU. */
static const char *ptx_of_opencl(Arena *arena, const CompileRequest *given, const Program *program, Error *err) {
    CompileRequest request;
    const char *clang = clang_find(arena, err);
    if (!clang || !request_normalize(arena, given, &request, err))
        return NULL;

    const char *builtins = install_path(arena, "share/lathe/kernels/explain/builtins.cl");
    Command command = {0};
    STRINGS_ADD(arena, &command.argv, clang, "-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64-nvidia-nvcl",
                "-march=sm_70", "-Xclang", "-target-feature", "-Xclang", "+ptx63", "-D__OPENCL_VERSION__=120",
                "-include", builtins, "-O3", "-gline-directives-only", "-w", "-S");

    Strings folders = request_search_path(arena, &request);
    LIST_EACH (directory, folders)
        STRINGS_ADD(arena, &command.argv, "-I", *directory);
    LIST_EACH (option, request.options)
        if (starts_with(*option, "-cl-std=") || starts_with(*option, "-D") || equal(*option, "-cl-fast-relaxed-math") ||
            equal(*option, "-cl-single-precision-constant"))
            LIST_PUSH(arena, command.argv, *option);

    Hash key = {0};
    hash_add_strings(&key, command.argv);
    hash_add_string(&key, program->module.code.data);
    hash_add_stamp(&key, clang);
    if (!hash_add_file(&key, builtins, err))
        return NULL;
    LIST_EACH (path, program->dependencies) {
        Error ignored; /* a source that was given as text need not exist */
        hash_add_string(&key, *path);
        hash_add_file(&key, *path, &ignored);
    }

    Bytes cached;
    if (cache_load(arena, "opencl-ptx", key, &cached))
        return arena_copy(arena, cached.data, cached.size_bytes);

    const char *ptx = run_clang(arena, &request, command, program->module.code.data, err);
    if (ptx)
        cache_store("opencl-ptx", key, ptx, strlen(ptx));
    return ptx;
}

const char *find_ptx(Arena *arena, const CompileRequest *request, const Program *program, const char **path,
                     Error *err) {
    *path = request->path;
    if (request->language == LANGUAGE_OPENCL)
        return ptx_of_opencl(arena, request, program, err);
    if (program->intermediate.size_bytes)
        return program->intermediate.data;

    const char *name = arena_format(arena, "%s.ptx", path_stem(arena, request->path));
    const char *beside = path_join(arena, path_directory(arena, request->path), name);
    if (file_exists(beside)) {
        *path = beside;
        return file_read_text(arena, beside, LARGEST_OUTPUT_BYTES, err);
    }

    const char *embedded = ptx_in_cubin(arena, program->module.code, err);
    if (!embedded)
        error_append(err, "; build it with -lineinfo, or put its PTX beside it as %s", name);
    return embedded;
}
