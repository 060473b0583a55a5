/* The driver API's queries of pointers, its fills and copies of boxes, and its graphs. */
#include <cuda.h>

#include "check.h"

static void check_pointers(CUdeviceptr memory) {
    unsigned type = 0, is_managed = 1;
    CUdeviceptr start = 0;
    size_t size = 0;
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory + 8));
    OK(cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, memory));
    OK(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, memory + 8));
    OK(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory + 8));
    CHECK(type == CU_MEMORYTYPE_DEVICE && !is_managed && start == memory && size == 64 * sizeof(int));
    CHECK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&type) ==
          CUDA_ERROR_INVALID_VALUE);
}

/* The memory is a cube of 4 by 4 by 4 numbers. */
static void check_boxes(CUdeviceptr memory) {
    const size_t row_bytes = 4 * sizeof(int);
    OK(cuMemsetD32(memory, 1, 64));
    OK(cuMemsetD2D32(memory + 9 * row_bytes + sizeof(int), row_bytes, 7, 2, 2));

    int corner[2][2][2];
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = memory, copy.srcPitch = row_bytes, copy.srcHeight = 4;
    copy.srcXInBytes = 2 * sizeof(int), copy.srcY = 1, copy.srcZ = 1;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = corner, copy.dstPitch = 2 * sizeof(int), copy.dstHeight = 2;
    copy.WidthInBytes = 2 * sizeof(int), copy.Height = 2, copy.Depth = 2;
    OK(cuMemcpy3D(&copy));
    for (int i = 0; i < 8; i++)
        CHECK(corner[i / 4][i / 2 % 2][i % 2] == (i == 4 || i == 6 ? 7 : 1));
}

static void check_graphs(CUdeviceptr memory) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUstreamCaptureStatus status;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD16Async(memory, 0x0102, 2, stream));
    OK(cuStreamIsCapturing(stream, &status));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));

    int before, after;
    OK(cuMemcpyDtoH(&before, memory, sizeof before));
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(&after, memory, sizeof after));
    CHECK(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && before == 1 && after == 0x01020102);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

int main() {
    CUcontext context;
    CUdeviceptr memory;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc(&memory, 64 * sizeof(int)));

    check_pointers(memory);
    check_boxes(memory);
    check_graphs(memory);
    return verdict();
}
