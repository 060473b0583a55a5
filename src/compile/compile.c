/* From a request to a program. The table `toolchains` says what builds each language for each route. */
#include "compile/compile.h"

#include <string.h>
#include <sys/stat.h>

#include "compile/clang/clang_cuda.h"
#include "compile/compiler_process.h"
#include "compile/cuda/compilers.h"
#include "compile/cuda/program.h"
#include "compile/environment.h"
#include "compile/opencl/build.h"
#include "compile/request.h"
#include "compile/signature/signature.h"
#include "device/toolkit.h"

/* A pair that has no row cannot be built. */
static const struct {
    Language language;
    Route route;
    Toolchain *build;
} toolchains[] = {
    {LANGUAGE_CUDA, ROUTE_CUDA, compile_cuda_source}, {LANGUAGE_CUDA, ROUTE_TRANSLATED, compile_cuda_source},
    {LANGUAGE_OPENCL, ROUTE_OPENCL, opencl_prepare},  {LANGUAGE_PTX, ROUTE_CUDA, compile_ptx},
    {LANGUAGE_PTX, ROUTE_TRANSLATED, compile_ptx},    {LANGUAGE_PTX, ROUTE_OPENCL, compile_ptx_for_opencl},
    {LANGUAGE_CUBIN, ROUTE_CUDA, read_cubin},
};

bool language_of_file(const char *path, Language *language) {
    static const struct {
        const char *extension;
        Language language;
    } extensions[] = {
        {".cu", LANGUAGE_CUDA},       {".cuh", LANGUAGE_CUDA}, {".cl", LANGUAGE_OPENCL}, {".ocl", LANGUAGE_OPENCL},
        {".opencl", LANGUAGE_OPENCL}, {".ptx", LANGUAGE_PTX},  {".clptx", LANGUAGE_PTX}, {".cubin", LANGUAGE_CUBIN},
        {".c", LANGUAGE_C},           {".cc", LANGUAGE_CXX},   {".cpp", LANGUAGE_CXX},   {".cxx", LANGUAGE_CXX},
        {".hpp", LANGUAGE_CXX},       {".h", LANGUAGE_CXX},
    };

    for (size_t i = 0; i < COUNT(extensions); i++)
        if (has_extension(path, extensions[i].extension)) {
            *language = extensions[i].language;
            return true;
        }
    return false;
}

bool file_is_opencl(const char *path) {
    Language language;
    if (!language_of_file(path, &language))
        return false;
    if (language != LANGUAGE_PTX)
        return language == LANGUAGE_OPENCL;
    if (has_extension(path, ".clptx"))
        return true;

    Arena arena = {0};
    Error ignored;
    const char *ptx = file_read_text(&arena, path, LARGEST_SOURCE_BYTES, &ignored);
    bool is_opencl = ptx && strstr(ptx, "texmode_independent");
    arena_free(&arena);
    return is_opencl;
}

Hash compilers_identity(Route route) {
    Arena arena = {0};
    Strings programs = {0};
    Error ignored;
    if (route == ROUTE_CUDA)
        STRINGS_ADD(&arena, &programs, toolkit_library(&arena, "nvrtc").items[0], toolkit_program(&arena, "nvcc"));
    else if (route == ROUTE_TRANSLATED)
        STRINGS_ADD(&arena, &programs, clang_find(&arena, &ignored));

    Hash identity = {0};
    hash_add_compiler_environment(&identity);
    LIST_EACH (program, programs) {
        struct stat status;
        if (*program && stat(*program, &status) == 0) {
            hash_add_string(&identity, path_absolute(&arena, *program));
            hash_add(&identity, &status.st_size, sizeof status.st_size);
        }
    }

    arena_free(&arena);
    return identity;
}

static Toolchain *find_toolchain(const CompileRequest *request, Route route, Error *err) {
    for (size_t i = 0; i < COUNT(toolchains); i++)
        if (toolchains[i].language == request->language && toolchains[i].route == route)
            return toolchains[i].build;

    if (request->language == LANGUAGE_CUBIN)
        fail(err, STATUS_BAD_INPUT, "%s is a cubin, which runs only on the CUDA driver", request->path);
    else
        fail(err, STATUS_BAD_INPUT, "%s has no kernels that the %s route can run", request->path, route_name(route));
    return NULL;
}

bool compile_program(Arena *arena, const CompileRequest *given, const DeviceInfo *target, Program *program,
                     Error *err) {
    *program = (Program){.module = {.path = given->path, .checked = given->checked}, .log = "", .compiler = "driver"};
    LIST_PUSH(arena, program->dependencies, given->path);

    CompileRequest request;
    if (!request_normalize(arena, given, &request, err))
        return false;
    request.arch = cuda_arch(arena, &request, target);

    SourceScan scan;
    if (!request_scan(arena, &request, &scan, err))
        return false;
    program->dependencies = scan.files;
    request.needs_own_folder = scan.needs_own_folder;

    Toolchain *build = find_toolchain(&request, target->route, err);
    return build && build(arena, &request, target, &scan, program, err);
}

Module *program_load(Arena *arena, Device *device, const CompileRequest *given, Program *program, Error *err) {
    CompileRequest request;
    if (!request_normalize(arena, given, &request, err))
        return NULL;

    Text log = {.arena = arena};
    Module *module = device->backend->load(device, &program->module, &log, err);
    bool is_opencl = device_capabilities(&device->info)->language == LANGUAGE_OPENCL;
    const char *driver_log = is_opencl ? opencl_users_log(arena, program, text_string(&log)) : text_string(&log);
    program->log = arena_format(arena, "%s%s", program->log, log_for_user(arena, &request, driver_log));
    if (!is_opencl || program->kernels.count)
        return module;

    /* Only now has a compiler seen the OpenCL source, so its errors and its kernels are news. */
    program->compiler = arena_format(arena, "%s %s", device->info.platform_name, device->info.driver_version);
    if (!module) {
        if (log.length && err->status == STATUS_COMPILE_FAILED)
            fail_to_compile(err, &request, program->log);
        return NULL;
    }
    if (!opencl_describe(arena, device, module, &request, program, err)) {
        device->backend->unload(device, module);
        return NULL;
    }

    signature_add_report(arena, program, text_string(&log));
    return module;
}
