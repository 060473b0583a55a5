/* Records one launch through the CUDA driver, from inside CUPTI's callbacks on either side of it. */
#include <pthread.h>
#include <string.h>

#include "base/library.h"
#include "capture/hooks/cuda.h"

HookDriver driver;
static Error load_error;

static void load_driver(void) {
#define SYMBOL(name, suffix, parameters) {"cu" #name suffix, offsetof(HookDriver, name)},
    static const LibrarySymbol symbols[] = {EACH_HOOK_FUNCTION(SYMBOL)};
    const char *names[] = {"libcuda.so.1"};
    if (!cuda_load(&load_error))
        return;
    if (cuda.FuncGetParamInfo)
        library_load("the CUDA driver", (Strings){names, 1}, symbols, COUNT(symbols), &driver, &load_error);
    else
        fail(&load_error, STATUS_BAD_INPUT, "capturing needs a driver for CUDA 12.4 or later");
}

bool cuda_has_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return load_error.status == STATUS_OK;
}

bool cuda_is_building_graph(CuStream stream) {
    int status = 0;
    return cuda_has_driver() && !driver.StreamIsCapturing(stream, &status) && status;
}

const char *cuda_kernel_symbol(CuFunction function) {
    const char *symbol;
    return cuda_has_driver() && (!driver.KernelGetName(&symbol, function) || !driver.FuncGetName(&symbol, function))
               ? symbol
               : NULL;
}

/* `extra` is a list of keys and values, in which key 1 has all of the arguments in one buffer. */
static const char *packed_arguments(void **extra) {
    for (; extra && *extra; extra += 2)
        if (*extra == (void *)1)
            return extra[1];
    return NULL;
}

static bool record_arguments(Recording *recording, CuFunction function, const char *symbol, const CudaLaunch *launch) {
    LIST(KernelArg) args = {0};
    const char *packed = packed_arguments(launch->extra);
    for (size_t offset_bytes, size_bytes; !cuda.FuncGetParamInfo(function, args.count, &offset_bytes, &size_bytes);) {
        if (!launch->arguments && !packed)
            return fail(&recording->err, STATUS_BAD_INPUT, "it is launched without its arguments");
        KernelArg arg = {ARG_BYTES, launch->arguments ? launch->arguments[args.count] : packed + offset_bytes,
                         size_bytes};
        cuda_note_pointers(arg.bytes, arg.size_bytes);
        LIST_PUSH(&recording->arena, args, arg);
    }
    return recording_follow_arguments(recording, args.items, args.count) &&
           cuda_record_textures(recording, symbol, args.items, args.count);
}

bool cuda_record_before(Recording *recording, const char *symbol, const CudaLaunch *launch) {
    Error *err = &recording->err;
    if (!cuda_has_driver()) {
        *err = load_error;
        return false;
    }
    CuFunction function;
    CuModule module;
    Bytes cubin;
    Program program;
    cubin_bind(NULL);
    if (driver.KernelGetFunction(&function, launch->function))
        function = launch->function;
    if (!cuda_check(driver.FuncGetModule(&module, function), "find the kernel's module", err))
        return false;
    cubin_bind(module);
    if (!cubin_find(recording, module, symbol, &cubin, &program) ||
        !cuda_check(cuda.CtxSynchronize(), "wait for earlier work", err))
        return false;
    if (memmem(cubin.data, cubin.size_bytes, "\0malloc", sizeof "\0malloc"))
        recording_warn(recording, "its module calls malloc or new on the device, and that heap is not captured");
    LIST_EACH (variable, program.variables) {
        CuAddress address;
        size_t size_bytes;
        if (!cuda_check(cuda.ModuleGetGlobal(&address, &size_bytes, module, variable->symbol), "find a variable", err))
            return false;
        cuda_note_allocation(address, size_bytes);
        LIST_PUSH(&recording->arena, recording->regions,
                  (Region){REGION_VARIABLE, variable->name, address, size_bytes});
    }
    char device_name[256] = "";
    int device;
    if (!driver.CtxGetDevice(&device) && !cuda.DeviceGetName(device_name, sizeof device_name, device))
        case_set(&recording->subject, "capture/device", device_name);
    recording_set_shape(recording, &launch->shape);
    return record_arguments(recording, function, symbol, launch) && recording_save_before(recording) &&
           recording_add_code(recording, "kernel.cubin", cubin, kernel_selector(&program, symbol)) &&
           add_nvrtc_source(recording, symbol);
}

bool cuda_record_after(Recording *recording, CuResult launch_result) {
    return cuda_check(launch_result, "launch it", &recording->err) &&
           cuda_check(cuda.CtxSynchronize(), "wait for it", &recording->err);
}
