/* The parts of the CUDA hook, as they see each other. */
#ifndef LATHE_CAPTURE_HOOKS_CUDA_H
#define LATHE_CAPTURE_HOOKS_CUDA_H

#include "capture/hooks/hooks.h"
#include "device/cuda/driver.h"

/* What a hook needs of the driver beyond the table `cuda`: X(name, suffix of the symbol, parameters). */
/* clang-format off */
#define EACH_HOOK_FUNCTION(X) \
    X(CtxGetDevice, "", (int *device)) \
    X(KernelGetFunction, "", (CuFunction *function, CuFunction kernel)) \
    X(FuncGetModule, "", (CuModule *module, CuFunction function)) \
    X(FuncGetName, "", (const char **symbol, CuFunction function)) \
    X(KernelGetName, "", (const char **symbol, CuFunction kernel)) \
    X(StreamIsCapturing, "", (CuStream stream, int *status)) \
    X(MemGetAddressRange, "_v2", (CuAddress *start, size_t *size_bytes, CuAddress address)) \
    X(MemcpyDtoH, "_v2", (void *to, CuAddress from, size_t size_bytes)) \
    X(Memcpy3D, "_v2", (const CuCopy3D *copy)) \
    X(MemHostRegister, "_v2", (void *bytes, size_t size_bytes, unsigned flags)) \
    X(MemHostUnregister, "", (void *bytes)) \
    X(Array3DGetDescriptor, "_v2", (CuArrayShape *shape, CuArray array)) \
    X(TexObjectGetResourceDesc, "", (CuResource *resource, uint64_t object)) \
    X(TexObjectGetTextureDesc, "", (CuSampling *sampling, uint64_t object)) \
    X(SurfObjectGetResourceDesc, "", (CuResource *resource, uint64_t object))
/* clang-format on */

typedef struct {
#define MEMBER(name, suffix, parameters) CuResult(*name) parameters;
    EACH_HOOK_FUNCTION(MEMBER)
#undef MEMBER
} HookDriver;

extern HookDriver driver;

typedef struct {
    CuFunction function; /* or a CUkernel */
    LaunchShape shape;
    CuStream stream;
    void **arguments, **extra;
} CudaLaunch;

/* cuda_launch.c. The tables of driver functions are filled once this is true. */
bool cuda_has_driver(void);
bool cuda_record_before(Recording *recording, const char *symbol, const CudaLaunch *launch);
bool cuda_record_after(Recording *recording, CuResult launch_result);
/* Whether the launch only adds a node to a graph. */
bool cuda_is_building_graph(CuStream stream);
/* Of a function or a CUkernel; NULL if it is neither. */
const char *cuda_kernel_symbol(CuFunction function);

/* cuda_memory.c. Asking the driver about every word of a buffer would be slow, so it is asked only near memory that has
 * been noted. */
MemoryAccess cuda_memory_access(CuContext context);
void cuda_note_allocation(uint64_t address, uint64_t size_bytes);
/* Whatever allocations the words among these bytes point into, however they were made. */
void cuda_note_pointers(const void *bytes, size_t size_bytes);
/* Addresses that the application maps memory into by itself. A size of 0 ends the reservation. */
void cuda_note_reservation(uint64_t address, uint64_t size_bytes);

/* cuda_textures.c */
void cuda_note_texture(uint64_t handle, bool is_surface, bool has_view);
void cuda_forget_texture(uint64_t handle, bool is_surface);
/* Makes a view of each argument that is a texture or surface object, and warns of those that only may be. */
bool cuda_record_textures(Recording *recording, const char *symbol, const KernelArg *args, size_t count);
/* For a region with a handle. */
bool cuda_read_texture(const Region *region, size_t offset_bytes, char *bytes, size_t size_bytes, Error *err);

#endif
