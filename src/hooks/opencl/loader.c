#include "hooks/opencl/loader.h"

#include "base/library.h"

const cl_icd_dispatch *layer_below;
_Thread_local unsigned own_opencl_depth;
MoreOpenCl more_opencl;

static bool is_loaded;

static void load_tables(void) {
#define SYMBOL(name)                                                                                                   \
    { "cl" #name, offsetof(MoreOpenCl, name) }
    static const LibrarySymbol symbols[] = {SYMBOL(GetImageInfo), SYMBOL(GetSamplerInfo), SYMBOL(GetCommandQueueInfo),
                                            SYMBOL(RetainCommandQueue)};
    const char *names[] = {"libOpenCL.so.1"};
    Error err;

    own_opencl_depth++;
    is_loaded = opencl_load(&err) &&
                library_load("the OpenCL loader", (Strings){names, 1}, symbols, COUNT(symbols), &more_opencl, &err);
    own_opencl_depth--;
    if (!is_loaded)
        ledger_note(NOTE_FAILED, "OpenCL launches cannot be watched: %s", err.message);
}

bool opencl_is_watched(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own_opencl_depth || !ledger_shared())
        return false;

    pthread_once(&once, load_tables);
    return is_loaded;
}

cl_device_id opencl_queue_device(const AppQueue *queue) {
    cl_device_id device = NULL;
    more_opencl.GetCommandQueueInfo(queue->handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    return device;
}

Place opencl_place(cl_mem memory) {
    cl_mem whole = NULL;
    size_t offset_bytes = 0;
    opencl.GetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);
    opencl.GetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof offset_bytes, &offset_bytes, NULL);
    return (Place){whole ? whole : memory, offset_bytes};
}
