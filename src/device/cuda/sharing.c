#include "device/cuda/sharing.h"

#include <string.h>

#include "device/cuda/state.h"

const char *cuda_export_memory(Arena *arena, Device *device, const Memory *memory) {
    cuda_enter(device);
    CuIpcHandle handle;
    if (!cuda.IpcGetMemHandle || cuda.IpcGetMemHandle(&handle, memory->address))
        return NULL;
    return format_hex(arena, &handle, sizeof handle);
}

bool cuda_map_memory(Device *device, const char *handle, uint64_t *address, Error *err) {
    enum { LAZY_PEER_ACCESS = 1 };
    CuIpcHandle bytes;
    if (!cuda.IpcOpenMemHandle || strlen(handle) != 2 * sizeof bytes)
        return fail(err, STATUS_BAD_INPUT, "cannot map another process's memory with this driver");

    cuda_enter(device);
    parse_hex(handle, &bytes, sizeof bytes);
    return cuda_check(cuda.IpcOpenMemHandle(address, bytes, LAZY_PEER_ACCESS), "map another process's memory", err);
}

void cuda_unmap_memory(Device *device, uint64_t address) {
    cuda_enter(device);
    cuda.IpcCloseMemHandle(address);
}

bool cuda_copy_between(Device *device, uint64_t to, uint64_t from, size_t size_bytes, Error *err) {
    if (!cuda.MemcpyAsync)
        return fail(err, STATUS_BAD_INPUT, "cannot copy between addresses with this driver");

    cuda_enter(device);
    return !size_bytes || cuda_check(cuda.MemcpyAsync(to, from, size_bytes, NULL), "copy an array", err);
}

void *cuda_save_context(void) {
    CuContext context = NULL;
    if (cuda.CtxGetCurrent)
        cuda.CtxGetCurrent(&context);
    return context;
}

void cuda_restore_context(void *context) {
    if (context && context != cuda_save_context())
        cuda.CtxSetCurrent(context);
}
