/* Building OpenCL programs, and keeping their binaries on disk. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cache.h"
#include "device/opencl/opencl.h"

static const char *build_log(Arena *arena, const OpenClDevice *device, cl_program program) {
    size_t size_bytes = 0;
    opencl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size_bytes);

    char *text = arena_alloc(arena, size_bytes + 1);
    opencl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size_bytes, text, NULL);
    return trimmed(arena, text, strlen(text));
}

/* `code` is what creating the program returned. Releases a program that does not build. */
static cl_program build(OpenClDevice *device, cl_program program, cl_int code, const char *options, Text *log,
                        Error *err) {
    Arena arena = {0};
    const char *messages = "";
    if (code == CL_SUCCESS) {
        code = opencl.BuildProgram(program, 1, &device->id, options, NULL, NULL);
        messages = build_log(&arena, device, program);
    }
    if (log && *messages)
        text_format(log, "%s\n", messages);

    if (!opencl_check(code, "build the program", err)) {
        if (*messages)
            error_append(err, "\n%s", messages);
        err->status = STATUS_COMPILE_FAILED;

        if (program)
            opencl.ReleaseProgram(program);
        program = NULL;
    }

    arena_free(&arena);
    return program;
}

cl_program opencl_build_source(OpenClDevice *device, Bytes source, const char *options, Text *log, Error *err) {
    cl_int code;
    cl_program program = opencl.CreateProgramWithSource(device->context, 1, &source.data, &source.size_bytes, &code);
    return build(device, program, code, options, log, err);
}

cl_program opencl_build_binary(OpenClDevice *device, Bytes binary, const char *options, Text *log, Error *err) {
    cl_int code;
    const unsigned char *bytes = (const unsigned char *)binary.data;
    cl_program program =
        opencl.CreateProgramWithBinary(device->context, 1, &device->id, &binary.size_bytes, &bytes, NULL, &code);
    return build(device, program, code, options, log, err);
}

bool opencl_program_binary(Arena *arena, cl_program program, Bytes *binary, Error *err) {
    size_t size_bytes = 0;
    cl_int code = opencl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size_bytes, &size_bytes, NULL);

    char *bytes = arena_alloc(arena, size_bytes + 1);
    if (code == CL_SUCCESS)
        code = opencl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);

    *binary = (Bytes){bytes, size_bytes};
    return opencl_check(code, "read the program's binary", err);
}

/* PoCL makes a binary by compiling each kernel once more, for any block size. Its own cache saves all but the time to
 * preprocess the source, so that is only worth it for a small program that one process after another has built. */
static bool is_worth_storing(Arena *arena, const DeviceInfo *info, Hash key, size_t source_bytes) {
    enum { PROCESSES_BEFORE_STORING = 3, SMALL_SOURCE_BYTES = 16 << 10 };
    if (!equal(info->platform_name, "Portable Computing Language"))
        return true;

    struct {
        int processes;
        pid_t latest;
    } seen = {0};
    Bytes stored;
    if (cache_load(arena, "builders", key, &stored) && stored.size_bytes == sizeof seen)
        memcpy(&seen, stored.data, sizeof seen);
    if (source_bytes > SMALL_SOURCE_BYTES || seen.latest == getpid())
        return false;

    seen.latest = getpid();
    seen.processes++;
    cache_store("builders", key, &seen, sizeof seen);
    return seen.processes > PROCESSES_BEFORE_STORING;
}

static void store_binary(Arena *arena, Hash key, cl_program program) {
    Bytes binary;
    Error ignored;
    if (opencl_program_binary(arena, program, &binary, &ignored) && binary.size_bytes)
        cache_store("opencl", key, binary.data, binary.size_bytes);
}

cl_program opencl_build(OpenClDevice *device, Bytes source, const char *options, Text *log, Error *err) {
    const DeviceInfo *info = &device->device.info;
    const char *settings[] = {options, info->platform_name, info->name, info->driver_version,
                              /* Drivers add these to the options. */
                              getenv("POCL_EXTRA_BUILD_FLAGS"), getenv("AMD_OCL_BUILD_OPTIONS"),
                              getenv("AMD_OCL_BUILD_OPTIONS_APPEND")};
    Hash key = {0};
    hash_add(&key, source.data, source.size_bytes);
    hash_add_strings(&key, (Strings){settings, COUNT(settings)});

    Arena arena = {0};
    Bytes binary;
    Error ignored;
    cl_program program = NULL;
    if (cache_load(&arena, "opencl", key, &binary))
        program = opencl_build_binary(device, binary, options, log, &ignored);

    if (!program) {
        program = opencl_build_source(device, source, options, log, err);
        if (program && is_worth_storing(&arena, info, key, source.size_bytes))
            store_binary(&arena, key, program);
    }

    arena_free(&arena);
    return program;
}

static int kernel_number(const OpenClDevice *device, cl_kernel kernel, cl_kernel_work_group_info query) {
    uint64_t value = 0;
    cl_int code = opencl.GetKernelWorkGroupInfo(kernel, device->id, query, sizeof value, &value, NULL);
    return code == CL_SUCCESS ? (int)MIN(value, INT32_MAX) : -1;
}

void opencl_kernel_usage(const OpenClDevice *device, cl_kernel kernel, KernelUsage *usage) {
    *usage = (KernelUsage){
        .registers = -1,
        .local_bytes = device->device.info.is_gpu ? kernel_number(device, kernel, CL_KERNEL_PRIVATE_MEM_SIZE) : -1,
        .static_shared_bytes = kernel_number(device, kernel, CL_KERNEL_LOCAL_MEM_SIZE),
        .max_block_threads = kernel_number(device, kernel, CL_KERNEL_WORK_GROUP_SIZE),
        .resident_blocks = -1,
    };

    /* NVIDIA's driver answers 256 for every kernel, and runs larger blocks all the same; and it reports one byte
     * of local memory for a kernel that has none. */
    if (device->device.info.compute_major) {
        usage->max_block_threads = -1;
        if (usage->static_shared_bytes == 1)
            usage->static_shared_bytes = 0;
    }
}
