/* Turns what a compiler made into a Program: its code, the kernels that were asked for, and their parameters. */
#include "compile/cuda/program.h"

#include <string.h>

#include "compile/cuda/build.h"
#include "compile/signature/demangle.h"
#include "compile/signature/signature.h"
#include "device/toolkit.h"

static bool read_signatures(Arena *arena, const CompileRequest *request, const CudaOutput *output, Program *program,
                            Error *err) {
    memset(&program->kernels, 0, sizeof program->kernels);
    memset(&program->variables, 0, sizeof program->variables);
    program->code_hash = (Hash){0};
    program->compiler = output->compiler;
    program->intermediate = output->ptx;
    program->module.code = output->cubin.size_bytes ? output->cubin : output->ptx;

    if (!output->cubin.size_bytes)
        return signature_read_ptx(arena, output->ptx.data, program, err);
    if (!signature_read_cubin(arena, output->cubin, program, err))
        return false;
    program->arch = request->arch; /* the cubin's header lacks the "a" of sm_90a */

    /* A linked cubin also has the device runtime's own kernels. */
    size_t kept = 0;
    LIST_EACH (kernel, program->kernels)
        if (strstr(output->ptx.data, kernel->symbol))
            program->kernels.items[kept++] = *kernel;
    program->kernels.count = kept;

    signature_add_report(arena, program, output->log);
    return true;
}

typedef struct {
    const CompileRequest *request;
    Route route;
    const SourceScan *scan;
    bool compiler_finds_names;
    CudaOutput output;
    bool name_failed;
} CudaAttempt;

/* The compiler looks up templates and overloads. Other names are sought among the kernels that the file has anyway, so
 * that one build serves them all. */
static bool goes_to_compiler(const CudaAttempt *attempt, const char *name) {
    return attempt->compiler_finds_names && strpbrk(name, "<(");
}

static bool attempt_build(Arena *arena, CudaAttempt *attempt, Program *program, Error *err) {
    const CompileRequest *request = attempt->request;
    CudaOutput *output = &attempt->output;
    CudaJob job = {request};
    LIST_EACH (name, request->kernels)
        if (goes_to_compiler(attempt, *name))
            LIST_PUSH(arena, job.expressions, name_expression(arena, *name));

    bool ok = cuda_build(arena, &job, attempt->route, attempt->scan, output, &program->was_cached, err);
    program->log = log_for_user(arena, request, output->log);
    attempt->name_failed = output->expression_failed;
    if (!ok || !read_signatures(arena, request, output, program, err))
        return false;

    Strings symbols = {0};
    size_t next = 0;
    LIST_EACH (name, request->kernels)
        LIST_PUSH(arena, symbols, goes_to_compiler(attempt, *name) ? output->symbols.items[next++] : "");
    attempt->name_failed = !signature_select(arena, program, request->kernels, symbols, err);
    if (attempt->name_failed)
        return false;

    signature_add_types(arena, program, debug_info_open(arena, output->debug_elf));
    return true;
}

/* NVIDIA's compilers write a path into the PTX as it is, and cannot read a double quote back. */
static bool check_paths_for_nvidia(Arena *arena, Strings files, Error *err) {
    LIST_EACH (file, files) {
        const char *path = path_absolute(arena, *file);
        if (strchr(path, '"'))
            return fail(err, STATUS_BAD_INPUT, "NVIDIA's compilers cannot take a path with a double quote in it: %s",
                        path);
    }
    return true;
}

bool compile_cuda_source(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                         Program *program, Error *err) {
    if (device_capabilities(target)->has_nvidia_stack && !check_paths_for_nvidia(arena, scan->files, err))
        return false;

    CudaAttempt attempt = {request, target->route, scan, .compiler_finds_names = true};
    if (attempt_build(arena, &attempt, program, err))
        return true;
    if (!attempt.output.expression_failed)
        return false;

    /* A name that is not valid C++ may still be the readable name of a kernel. If it is not, the message lists the
     * kernels that there are, and adds the compiler's reason. */
    const char *line = first_error(attempt.output.log), *mark = strstr(line, "error");
    const char *reason = strchrnul(mark ? mark : line, ':');
    attempt.compiler_finds_names = false;
    if (attempt_build(arena, &attempt, program, err))
        return true;
    if (attempt.name_failed)
        error_append(err, "\nThe compiler says%.*s", (int)strcspn(reason, "\n"), reason);
    return false;
}

bool compile_ptx(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                 Program *program, Error *err) {
    const char *ptx = request_read_source(arena, request, err);
    if (!ptx)
        return false;

    /* Without the toolkit's assembler, the driver assembles it. */
    CudaOutput output = {.compiler = "driver", .log = ""};
    bool wants_cubin =
        device_capabilities(target)->has_nvidia_stack && request->arch && starts_with(request->arch, "sm_");
    if (wants_cubin && toolkit_program(arena, "nvcc")) {
        bool ok = cuda_build(arena, &(CudaJob){request}, ROUTE_CUDA, scan, &output, &program->was_cached, err);
        program->log = log_for_user(arena, request, output.log);
        if (!ok)
            return false;
    }

    output.ptx = (Bytes){ptx, strlen(ptx)};
    if (!read_signatures(arena, request, &output, program, err))
        return false;
    if (!signature_select(arena, program, request->kernels, (Strings){0}, err))
        return false;
    signature_add_types(arena, program, debug_info_open(arena, debug_elf_from_ptx(arena, ptx)));
    return true;
}

bool compile_ptx_for_opencl(Arena *arena, const CompileRequest *request, const DeviceInfo *target,
                            const SourceScan *scan, Program *program, Error *err) {
    if (!target->compute_major)
        return fail(err, STATUS_BAD_INPUT, "%s is PTX, which only NVIDIA's OpenCL driver takes; this device is %s",
                    request->path, target->name);
    const char *ptx = request_read_source(arena, request, err);
    if (!ptx)
        return false;

    program->module.is_binary = true;
    if (!strstr(ptx, ".metadata_section"))
        return compile_ptx(arena, request, target, scan, program, err);

    /* What the OpenCL driver wrote has a description of the parameters, in a form that only the driver reads. */
    program->module.code = program->intermediate = (Bytes){ptx, strlen(ptx)};
    program->code_hash = scan->hash;
    LIST_PUSH(arena, program->module.options, "-cl-kernel-arg-info");
    return true;
}

bool read_cubin(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                Program *program, Error *err) {
    (void)target, (void)scan;
    program->compiler = "none";
    if (!file_read(arena, request->path, LARGEST_OUTPUT_BYTES, &program->module.code, err))
        return false;

    if (!signature_read_cubin(arena, program->module.code, program, err))
        return false;
    if (!signature_select(arena, program, request->kernels, (Strings){0}, err))
        return false;
    signature_add_types(arena, program, debug_info_open(arena, program->module.code));
    return true;
}
