/* The part of the CUDA driver's interface that Lathe uses, declared here so that it builds without the toolkit. The
 * layouts are those of the driver's binary interface, which NVIDIA keeps stable; its numbers are in constants.h. Where
 * the toolkit is installed, tests/device/test_declarations.py holds both against NVIDIA's headers. */
#ifndef LATHE_DEVICE_CUDA_DRIVER_H
#define LATHE_DEVICE_CUDA_DRIVER_H

#include "device/device.h"

typedef int CuResult;
typedef uint64_t CuAddress;
typedef struct CuContext *CuContext;
typedef struct CuModule *CuModule;
typedef struct CuFunction *CuFunction;
typedef struct CuStream *CuStream; /* NULL is the legacy default stream */
typedef struct CuEvent *CuEvent;
typedef struct CuArray *CuArray;

typedef struct {
    char reserved[64];
} CuIpcHandle;

typedef struct {
    int id;
    _Alignas(8) unsigned value[16];
} CuLaunchAttribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    CuStream stream;
    CuLaunchAttribute *attributes;
    unsigned attribute_count;
} CuLaunchConfig;

typedef struct {
    int type, handle_types, location_type, location_id;
    void *unused[2];
} CuAllocationProperties;

typedef struct {
    int location_type, location_id, flags;
} CuAccess;

typedef struct {
    size_t extent[3];
    int format;
    unsigned channels, flags;
} CuArrayShape;

typedef struct {
    size_t x_bytes, y, z, level;
    int memory_type;
    void *host;
    CuAddress address;
    CuArray array;
    void *reserved;
    size_t pitch_bytes, rows;
} CuCopySide;

typedef struct {
    CuCopySide from, to;
    size_t row_bytes, rows, slices;
} CuCopy3D;

typedef struct {
    int type;
    union {
        CuArray array;
        struct {
            CuAddress address;
            int format;
            unsigned channels;
            size_t size_bytes;
        } linear;
        struct {
            CuAddress address;
            int format;
            unsigned channels;
            size_t extent[2], pitch_bytes;
        } pitched;
        int reserved[32];
    };
    unsigned flags;
} CuResource;

typedef struct {
    int edges[3], filter;
    unsigned flags;
    int mipmapping[5];
    float border[4];
    int reserved[12];
} CuSampling;

/* X(name, suffix of the symbol, parameters). Each returns a CuResult. */
/* clang-format off */
#define EACH_CUDA_FUNCTION(X) \
    X(Init, "", (unsigned flags)) \
    X(DriverGetVersion, "", (int *version)) \
    X(GetErrorName, "", (CuResult code, const char **name)) \
    X(GetErrorString, "", (CuResult code, const char **text)) \
    X(DeviceGetCount, "", (int *count)) \
    X(DeviceGetName, "", (char *name, int size, int device)) \
    X(DeviceGetAttribute, "", (int *value, int attribute, int device)) \
    X(DeviceTotalMem, "_v2", (size_t *size_bytes, int device)) \
    X(DevicePrimaryCtxRetain, "", (CuContext *context, int device)) \
    X(DevicePrimaryCtxRelease, "_v2", (int device)) \
    X(CtxSetCurrent, "", (CuContext context)) \
    X(CtxSynchronize, "", (void)) \
    X(StreamCreate, "", (CuStream *stream, unsigned flags)) \
    X(StreamDestroy, "_v2", (CuStream stream)) \
    X(StreamSynchronize, "", (CuStream stream)) \
    X(StreamWaitEvent, "", (CuStream stream, CuEvent event, unsigned flags)) \
    X(PointerGetAttribute, "", (void *value, int attribute, CuAddress address)) \
    X(MemGetInfo, "_v2", (size_t *free_bytes, size_t *total_bytes)) \
    X(MemAlloc, "_v2", (CuAddress *address, size_t size_bytes)) \
    X(MemFree, "_v2", (CuAddress address)) \
    X(MemHostAlloc, "", (void **bytes, size_t size_bytes, unsigned flags)) \
    X(MemFreeHost, "", (void *bytes)) \
    X(MemAddressReserve, "", (CuAddress *address, size_t size_bytes, size_t alignment, CuAddress wish, uint64_t flags)) \
    X(MemAddressFree, "", (CuAddress address, size_t size_bytes)) \
    X(MemCreate, "", (uint64_t *handle, size_t size_bytes, const CuAllocationProperties *properties, uint64_t flags)) \
    X(MemRelease, "", (uint64_t handle)) \
    X(MemMap, "", (CuAddress address, size_t size_bytes, size_t offset, uint64_t handle, uint64_t flags)) \
    X(MemUnmap, "", (CuAddress address, size_t size_bytes)) \
    X(MemSetAccess, "", (CuAddress address, size_t size_bytes, const CuAccess *access, size_t count)) \
    X(MemcpyHtoDAsync, "_v2", (CuAddress to, const void *from, size_t size_bytes, CuStream stream)) \
    X(MemcpyDtoHAsync, "_v2", (void *to, CuAddress from, size_t size_bytes, CuStream stream)) \
    X(MemcpyDtoDAsync, "_v2", (CuAddress to, CuAddress from, size_t size_bytes, CuStream stream)) \
    X(Memcpy3DAsync, "_v2", (const CuCopy3D *copy, CuStream stream)) \
    X(MemsetD8Async, "", (CuAddress to, unsigned char value, size_t count, CuStream stream)) \
    X(MemsetD16Async, "", (CuAddress to, unsigned short value, size_t count, CuStream stream)) \
    X(MemsetD32Async, "", (CuAddress to, unsigned value, size_t count, CuStream stream)) \
    X(MemsetD2D32Async, "", (CuAddress to, size_t pitch, unsigned value, size_t width, size_t rows, CuStream stream)) \
    X(Array3DCreate, "_v2", (CuArray *array, const CuArrayShape *shape)) \
    X(ArrayDestroy, "", (CuArray array)) \
    X(TexObjectCreate, "", (uint64_t *object, const CuResource *resource, const CuSampling *sampling, const void *view)) \
    X(TexObjectDestroy, "", (uint64_t object)) \
    X(SurfObjectCreate, "", (uint64_t *object, const CuResource *resource)) \
    X(SurfObjectDestroy, "", (uint64_t object)) \
    X(TensorMapEncodeTiled, "", (void *map, int type, uint32_t rank, CuAddress address, const uint64_t *extent, \
                                 const uint64_t *pitch_bytes, const uint32_t *box, const uint32_t *steps, \
                                 int interleave, int swizzle, int l2_promotion, int fill)) \
    X(ModuleLoadDataEx, "", (CuModule *module, const void *code, unsigned count, const int *options, void **values)) \
    X(ModuleUnload, "", (CuModule module)) \
    X(ModuleGetFunction, "", (CuFunction *function, CuModule module, const char *symbol)) \
    X(ModuleGetGlobal, "_v2", (CuAddress *address, size_t *size_bytes, CuModule module, const char *symbol)) \
    X(FuncGetAttribute, "", (int *value, int attribute, CuFunction function)) \
    X(FuncSetAttribute, "", (CuFunction function, int attribute, int value)) \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, "", (int *blocks, CuFunction function, int threads, size_t shared)) \
    X(LaunchKernelEx, "", (const CuLaunchConfig *config, CuFunction function, void **arguments, void **extra)) \
    X(EventCreate, "", (CuEvent *event, unsigned flags)) \
    X(EventDestroy, "_v2", (CuEvent event)) \
    X(EventRecord, "", (CuEvent event, CuStream stream)) \
    X(EventElapsedTime, "", (float *milliseconds, CuEvent start, CuEvent end))

/* These stay NULL where the driver is too old. FuncGetParamInfo came with CUDA 12.4. */
#define EACH_OPTIONAL_CUDA_FUNCTION(X) \
    X(CtxGetCurrent, "", (CuContext *context)) \
    X(MemcpyAsync, "", (CuAddress to, CuAddress from, size_t size_bytes, CuStream stream)) \
    X(IpcGetMemHandle, "", (CuIpcHandle *handle, CuAddress address)) \
    X(IpcOpenMemHandle, "_v2", (CuAddress *address, CuIpcHandle handle, unsigned flags)) \
    X(IpcCloseMemHandle, "", (CuAddress address)) \
    X(FuncGetParamInfo, "", (CuFunction function, size_t index, size_t *offset_bytes, size_t *size_bytes))
/* clang-format on */

/* cuda.Init is cuInit. The table is filled once cuda_load has succeeded. */
typedef struct {
#define MEMBER(name, suffix, parameters) CuResult(*name) parameters;
    EACH_CUDA_FUNCTION(MEMBER)
    EACH_OPTIONAL_CUDA_FUNCTION(MEMBER)
#undef MEMBER
} CudaApi;

extern CudaApi cuda;

/* Loads and starts the driver, which must be for CUDA 12 or later. */
bool cuda_load(Error *err);
/* True for success. Otherwise fails with "cannot DOING: why", or with the fault if the code is a kernel's. */
bool cuda_check(CuResult code, const char *doing, Error *err);

#endif
