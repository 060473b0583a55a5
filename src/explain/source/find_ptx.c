#include "explain/source/find_ptx.h"

#include "base/scratch.h"
#include "compile/clang/clang_cuda.h"
#include "compile/compiler_process.h"
#include "compile/request.h"

/* Drivers keep their code to themselves, so OpenCL C is compiled once more, as for an NVIDIA GPU. */
static const char *ptx_of_opencl(Arena *arena, const CompileRequest *given, const Program *program, Error *err) {
    CompileRequest request;
    const char *clang = clang_find(arena, err), *folder = clang ? temporary_directory(arena, err) : NULL, *log;
    if (!folder || !request_normalize(arena, given, &request, err))
        return NULL;

    const char *source = path_join(arena, folder, "unit.cl"), *output = path_join(arena, folder, "unit.ptx");
    const char *builtins = install_path(arena, "share/lathe/kernels/explain/builtins.cl");
    Command command = {0};
    STRINGS_ADD(arena, &command.argv, clang, "-x", "cl", "-cl-std=CL1.2", "-target", "nvptx64-nvidia-nvcl",
                "-march=sm_70", "-Xclang", "-target-feature", "-Xclang", "+ptx63", "-D__OPENCL_VERSION__=120",
                "-include", builtins, "-O3", "-gline-directives-only", "-w", "-S", "-o", output, source);

    Strings folders = request_search_path(arena, &request);
    LIST_EACH (directory, folders)
        STRINGS_ADD(arena, &command.argv, "-I", *directory);
    LIST_EACH (option, request.options)
        if (starts_with(*option, "-cl-std=") || starts_with(*option, "-D") || equal(*option, "-cl-fast-relaxed-math") ||
            equal(*option, "-cl-single-precision-constant"))
            LIST_PUSH(arena, command.argv, *option);

    if (!file_write_text(source, program->module.code.data, err) || !run_compiler(arena, &request, command, &log, err))
        return NULL;
    return file_read_text(arena, output, LARGEST_OUTPUT_BYTES, err);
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
