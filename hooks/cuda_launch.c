/* Records one launch through the CUDA driver, from inside CUPTI's callbacks on either side of it. */
#include <pthread.h>
#include <string.h>

#include "base/library.h"
#include "cuda.h"

enum { SPAN_BITS = 32, SPAN_COUNT = 1 << 15, MOST_TEXTURES = 4096 };

typedef struct {
    CuResult (*KernelGetFunction)(CuFunction *function, CuFunction kernel);
    CuResult (*FuncGetModule)(CuModule *module, CuFunction function);
    CuResult (*MemGetAddressRange_v2)(CuAddress *start, size_t *size_bytes, CuAddress address);
    CuResult (*MemcpyDtoH_v2)(void *to, CuAddress from, size_t size_bytes);
    CuResult (*StreamIsCapturing)(CuStream stream, int *status);
    CuResult (*CtxGetDevice)(int *device);
} MoreDriver;

static MoreDriver driver;
static Error load_error;
static atomic_bool used_spans[SPAN_COUNT];
static _Atomic uint64_t textures[MOST_TEXTURES], texture_count;

static void load_driver(void) {
#define SYMBOL(name)                                                                                                   \
    { "cu" #name, offsetof(MoreDriver, name) }
    static const LibrarySymbol symbols[] = {SYMBOL(KernelGetFunction),     SYMBOL(FuncGetModule),
                                            SYMBOL(MemGetAddressRange_v2), SYMBOL(MemcpyDtoH_v2),
                                            SYMBOL(StreamIsCapturing),     SYMBOL(CtxGetDevice)};
    const char *names[] = {"libcuda.so.1"};
    if (cuda_load(&load_error) &&
        library_load("the CUDA driver", (Strings){names, 1}, symbols, COUNT(symbols), &driver, &load_error) &&
        !cuda.FuncGetParamInfo)
        fail(&load_error, STATUS_BAD_INPUT, "capturing needs a driver for CUDA 12.4 or later");
}

static bool has_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return load_error.status == STATUS_OK;
}

bool cuda_is_building_graph(CuStream stream) {
    int status = 0;
    return has_driver() && !driver.StreamIsCapturing(stream, &status) && status;
}

void cuda_note_allocation(uint64_t address, uint64_t size_bytes) {
    for (uint64_t span = address >> SPAN_BITS; span <= (address + size_bytes) >> SPAN_BITS && span < SPAN_COUNT; span++)
        used_spans[span] = true;
}

void cuda_note_texture(uint64_t handle) {
    textures[texture_count++ % MOST_TEXTURES] = handle;
}

static bool read_memory(void *context, const Region *region, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    cuda.CtxSetCurrent(context);
    return cuda_check(driver.MemcpyDtoH_v2(bytes, region->address + offset_bytes, size_bytes),
                      "read the application's memory", err);
}

static bool find_allocation(void *context, uint64_t address, uint64_t *start, size_t *size_bytes) {
    CuAddress base;
    if (!used_spans[address >> SPAN_BITS] || cuda.CtxSetCurrent(context) ||
        driver.MemGetAddressRange_v2(&base, size_bytes, address))
        return false;
    *start = base;
    return true;
}

/* `extra` is a list of keys and values, in which key 1 has all of the arguments in one buffer. */
static const char *packed_arguments(void **extra) {
    for (; extra && *extra; extra += 2)
        if (*extra == (void *)1)
            return extra[1];
    return NULL;
}

static void warn_of_textures(Recording *recording, const KernelArg *arg, size_t index) {
    for (size_t at = 0; at + sizeof(uint64_t) <= arg->size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)arg->bytes + at, sizeof word);
        for (size_t i = 0; i < MIN(texture_count, MOST_TEXTURES); i++)
            if (word == textures[i])
                recording_warn(recording,
                               "argument %zu may hold a texture or surface object, which is not captured; give it as "
                               "texture:@NAME",
                               index);
    }
}

static bool record_arguments(Recording *recording, CuFunction function, const CudaLaunch *launch) {
    LIST(KernelArg) args = {0};
    const char *packed = packed_arguments(launch->extra);
    for (size_t offset_bytes, size_bytes; !cuda.FuncGetParamInfo(function, args.count, &offset_bytes, &size_bytes);) {
        if (!launch->arguments && !packed)
            return fail(&recording->err, STATUS_BAD_INPUT, "it is launched without its arguments");
        KernelArg arg = {ARG_BYTES, launch->arguments ? launch->arguments[args.count] : packed + offset_bytes,
                         size_bytes};
        warn_of_textures(recording, &arg, args.count);
        LIST_PUSH(&recording->arena, args, arg);
    }
    return recording_follow_arguments(recording, args.items, args.count);
}

bool cuda_record_before(Recording *recording, CuContext context, const char *symbol, const CudaLaunch *launch) {
    Error *err = &recording->err;
    if (!has_driver()) {
        *err = load_error;
        return false;
    }
    recording->memory = (MemoryAccess){context, read_memory, find_allocation};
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
    return record_arguments(recording, function, launch) && recording_save_before(recording) &&
           recording_add_code(recording, "kernel.cubin", cubin, kernel_selector(&program, symbol)) &&
           add_nvrtc_source(recording, symbol);
}

bool cuda_record_after(Recording *recording, CuResult launch_result) {
    return cuda_check(launch_result, "launch it", &recording->err) &&
           cuda_check(cuda.CtxSynchronize(), "wait for it", &recording->err);
}
