/* From a request to a program, by the language and the route. */
#include "compile/compile.h"

#include <string.h>

#include "compile/cuda/build.h"
#include "compile/opencl/build.h"
#include "compile/signature/demangle.h"
#include "compile/signature/signature.h"
#include "device/toolkit.h"

bool language_of_file(const char *path, Language *language) {
    static const struct {
        const char *extension;
        Language language;
    } extensions[] = {
        {".cu", LANGUAGE_CUDA}, {".cuh", LANGUAGE_CUDA},  {".cl", LANGUAGE_OPENCL},   {".ocl", LANGUAGE_OPENCL},
        {".ptx", LANGUAGE_PTX}, {".clptx", LANGUAGE_PTX}, {".cubin", LANGUAGE_CUBIN}, {".c", LANGUAGE_C},
        {".cc", LANGUAGE_CXX},  {".cpp", LANGUAGE_CXX},   {".cxx", LANGUAGE_CXX},     {".hpp", LANGUAGE_CXX},
        {".h", LANGUAGE_CXX},
    };
    for (size_t i = 0; i < COUNT(extensions); i++)
        if (strcasecmp(path_extension(path), extensions[i].extension) == 0) {
            *language = extensions[i].language;
            return true;
        }
    return false;
}

bool file_is_opencl(const char *path) {
    Arena arena = {0};
    Error ignored;
    Language language;
    bool is_known = language_of_file(path, &language);
    const char *ptx =
        is_known && language == LANGUAGE_PTX ? file_read_text(&arena, path, LARGEST_SOURCE_BYTES, &ignored) : NULL;
    bool is_opencl = (is_known && language == LANGUAGE_OPENCL) || ends_with(path, ".clptx") ||
                     (ptx && strstr(ptx, "texmode_independent"));
    arena_free(&arena);
    return is_opencl;
}

/* `ptxas -v` is always on, for its count of spills, and is shown only to those who asked for it too. */
static const char *users_log(Arena *arena, const CompileRequest *request, const char *log) {
    LIST_EACH (option, request->options)
        if ((strstr(*option, "ptxas") && strstr(*option, "-v")) || equal(*option, "-cl-nv-verbose"))
            return log;
    log = lines_without(arena, lines_without(arena, log, "ptxas info"), " bytes stack frame, ");
    log = trimmed(arena, log, strlen(log));
    return *log ? arena_format(arena, "%s\n", log) : "";
}

static bool outline_output(Arena *arena, const CudaOutput *output, Program *program, Error *err) {
    memset(&program->kernels, 0, sizeof program->kernels);
    memset(&program->variables, 0, sizeof program->variables);
    program->code_hash = (Hash){0};
    program->compiler = output->compiler;
    program->intermediate = output->ptx;
    program->module.code = output->cubin.size_bytes ? output->cubin : output->ptx;
    if (!output->cubin.size_bytes)
        return outline_ptx(arena, output->ptx.data, program, err);
    if (!outline_cubin(arena, output->cubin, program, err))
        return false;
    /* A linked cubin also has the device runtime's own kernels. */
    size_t kept = 0;
    LIST_EACH (kernel, program->kernels)
        if (strstr(output->ptx.data, kernel->symbol))
            program->kernels.items[kept++] = *kernel;
    program->kernels.count = kept;
    outline_add_report(arena, program, output->log);
    return true;
}

/* The compiler looks up templates and overloads. Other names are sought among the kernels that the file has anyway, so
 * that one build serves them all. */
static bool needs_compiler(const char *name) {
    return strpbrk(name, "<(") != NULL;
}

typedef struct {
    const CompileRequest *request;
    Route route;
    const SourceScan *scan;
    CudaOutput output;
    bool name_failed;
} CudaAttempt;

static bool attempt_cuda(Arena *arena, CudaAttempt *attempt, bool looks_up, Program *program, Error *err) {
    const CompileRequest *request = attempt->request;
    CudaOutput *output = &attempt->output;
    CudaJob job = {request};
    LIST_EACH (name, request->kernels)
        if (looks_up && needs_compiler(*name))
            LIST_PUSH(arena, job.expressions, name_expression(arena, *name));
    bool ok = cuda_build(arena, &job, attempt->route, attempt->scan, output, &program->was_cached, err);
    program->log = users_log(arena, request, output->log);
    attempt->name_failed = output->expression_failed;
    if (!ok || !outline_output(arena, output, program, err))
        return false;
    Strings symbols = {0};
    size_t next = 0;
    LIST_EACH (name, request->kernels)
        LIST_PUSH(arena, symbols, looks_up && needs_compiler(*name) ? output->symbols.items[next++] : "");
    attempt->name_failed = !outline_select(arena, program, request->kernels, symbols, err);
    if (!attempt->name_failed)
        outline_add_types(arena, program, debug_info_open(arena, output->debug_elf));
    return !attempt->name_failed;
}

static bool compile_cuda(Arena *arena, const CompileRequest *request, Route route, const SourceScan *scan,
                         Program *program, Error *err) {
    LIST_EACH (file, scan->files) /* they write it into the PTX as it is, and cannot read that back */
        if (route == ROUTE_CUDA && strchr(path_absolute(arena, *file), '"'))
            return fail(err, STATUS_BAD_INPUT, "NVIDIA's compilers cannot take a path with a double quote in it: %s",
                        path_absolute(arena, *file));
    CudaAttempt attempt = {request, route, scan};
    if (attempt_cuda(arena, &attempt, true, program, err))
        return true;
    if (!attempt.output.expression_failed)
        return false;
    /* It may still be the readable name of a kernel, and if not, the message should list those that there are. */
    const char *complaint = first_error(attempt.output.log);
    const char *reason = strchrnul(strstr(complaint, "error") ? strstr(complaint, "error") : complaint, ':');
    if (attempt_cuda(arena, &attempt, false, program, err))
        return true;
    return attempt.name_failed && error_append(err, "\nThe compiler says%.*s", (int)strcspn(reason, "\n"), reason);
}

static bool compile_ptx(Arena *arena, const CompileRequest *request, const DeviceInfo *target, const SourceScan *scan,
                        Program *program, Error *err) {
    if (target->route == ROUTE_OPENCL && !target->compute_major)
        return fail(err, STATUS_BAD_INPUT, "%s is PTX, which only NVIDIA's OpenCL driver takes; this device is %s",
                    request->path, target->name);
    const char *ptx = file_read_text(arena, request->path, LARGEST_SOURCE_BYTES, err);
    if (!ptx)
        return false;
    CudaOutput output = {.compiler = "driver", .log = ""};
    bool assembles = target->route == ROUTE_CUDA && request->arch && starts_with(request->arch, "sm_") &&
                     toolkit_program(arena, "nvcc");
    bool ok =
        !assembles || cuda_build(arena, &(CudaJob){request}, ROUTE_CUDA, scan, &output, &program->was_cached, err);
    program->log = users_log(arena, request, output.log);
    output.ptx = (Bytes){ptx, strlen(ptx)};
    program->module.is_binary = target->route == ROUTE_OPENCL;
    /* What the OpenCL driver wrote has a description of the parameters, in a form that only it reads. */
    if (program->module.is_binary && strstr(ptx, ".metadata_section")) {
        program->module.code = program->intermediate = output.ptx;
        program->code_hash = scan->hash;
        LIST_PUSH(arena, program->module.options, "-cl-kernel-arg-info");
        return true;
    }
    if (!ok || !outline_output(arena, &output, program, err) ||
        !outline_select(arena, program, request->kernels, (Strings){0}, err))
        return false;
    outline_add_types(arena, program, debug_info_open(arena, debug_elf_from_ptx(arena, ptx)));
    return true;
}

static bool read_cubin(Arena *arena, const CompileRequest *request, const DeviceInfo *target, Program *program,
                       Error *err) {
    if (target->route != ROUTE_CUDA)
        return fail(err, STATUS_BAD_INPUT, "%s is a cubin, which runs only on the CUDA driver", request->path);
    program->compiler = "none";
    if (!file_read(arena, request->path, LARGEST_OUTPUT_BYTES, &program->module.code, err) ||
        !outline_cubin(arena, program->module.code, program, err) ||
        !outline_select(arena, program, request->kernels, (Strings){0}, err))
        return false;
    outline_add_types(arena, program, debug_info_open(arena, program->module.code));
    return true;
}

bool compile_program(Arena *arena, const CompileRequest *request, const DeviceInfo *target, Program *program,
                     Error *err) {
    *program =
        (Program){.module = {.path = request->path, .checked = request->checked}, .log = "", .compiler = "driver"};
    LIST_PUSH(arena, program->dependencies, request->path);
    CompileRequest normal;
    SourceScan scan;
    if (!request_normalize(arena, request, &normal, err))
        return false;
    if (target->route == ROUTE_CUDA)
        normal.arch = cuda_arch(arena, &normal, target);
    if (!request_scan(arena, &normal, &scan, err))
        return false;
    program->dependencies = scan.files;
    normal.needs_own_folder = scan.needs_own_folder || !scan.is_complete;
    bool ok;
    if (normal.language == LANGUAGE_CUBIN)
        return read_cubin(arena, &normal, target, program, err);
    if (normal.language == LANGUAGE_OPENCL && target->route == ROUTE_OPENCL)
        return opencl_prepare(arena, &normal, target, &scan, program, err);
    if (normal.language == LANGUAGE_PTX)
        ok = compile_ptx(arena, &normal, target, &scan, program, err);
    else if (normal.language == LANGUAGE_CUDA && target->route != ROUTE_OPENCL)
        ok = compile_cuda(arena, &normal, target->route, &scan, program, err);
    else
        return fail(err, STATUS_BAD_INPUT, "%s has no kernels that the %s route can run", normal.path,
                    route_name(target->route));
    if (program->arch)
        program->arch = normal.arch;
    return ok;
}

Module *program_load(Arena *arena, Device *device, const CompileRequest *request, Program *program, Error *err) {
    CompileRequest normal;
    if (!request_normalize(arena, request, &normal, err))
        return NULL;
    Text log = {.arena = arena};
    Module *module = device->backend->load(device, &program->module, &log, err);
    bool is_opencl = device->info.route == ROUTE_OPENCL;
    const char *said = is_opencl ? opencl_users_log(arena, program, text_string(&log)) : text_string(&log);
    program->log = arena_format(arena, "%s%s", program->log, users_log(arena, &normal, said));
    if (!is_opencl || program->kernels.count)
        return module;
    program->compiler = arena_format(arena, "%s %s", device->info.platform_name, device->info.driver_version);
    if (!module) {
        if (log.length && err->status == STATUS_COMPILE_FAILED)
            fail_to_compile(err, &normal, program->log);
        return NULL;
    }
    if (!opencl_describe(arena, device, module, &normal, program, err)) {
        device->backend->unload(device, module);
        return NULL;
    }
    outline_add_report(arena, program, text_string(&log));
    return module;
}
