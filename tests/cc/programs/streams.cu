#include <cuda.h>
#include <thread>
#include <vector>

#include "check.h"

__global__ void step(int *value, int factor, int addend) {
    *value = *value * factor + addend;
}

static int read(const int *device) {
    int value = -1;
    OK(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static void ordering(int *value, cudaStream_t first, cudaStream_t second) {
    cudaEvent_t start, middle, end;
    int *pinned, seen = 0;
    float milliseconds = -1;
    OK(cudaMallocHost(&pinned, sizeof(int)));
    OK(cudaEventCreate(&start));
    OK(cudaEventCreateWithFlags(&middle, cudaEventDisableTiming));
    OK(cudaEventCreate(&end));
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
    OK(cudaEventRecord(start, first));
    OK(cudaMemsetAsync(value, 0, sizeof(int), first));
    step<<<1, 1, 0, first>>>(value, 1, 3);
    OK(cudaEventRecord(middle, first));
    OK(cudaStreamWaitEvent(second, middle));
    step<<<1, 1, 0, second>>>(value, 10, 1);
    OK(cudaMemcpyAsync(pinned, value, sizeof(int), cudaMemcpyDeviceToHost, second));
    int *pair[] = {pinned, &seen};
    OK(cudaLaunchHostFunc(
        second, [](void *data) { *((int **)data)[1] = *((int **)data)[0]; }, pair));
    step<<<1, 1, 0, second>>>(value, 1, 1);
    OK(cudaEventRecord(end, second));
    while (cudaEventQuery(end) == cudaErrorNotReady) {
    }
    OK(cudaStreamQuery(second));
    OK(cudaGetLastError());
    CHECK(seen == 31 && read(value) == 32);
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(milliseconds > 0 && milliseconds < 600000);
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, middle));

    /* A wait covers events that no work came before. */
    for (int round = 0; round < 200; round++) {
        OK(cudaEventRecord(end, first));
        OK(cudaDeviceSynchronize());
        OK(cudaEventElapsedTime(&milliseconds, start, end));
    }
}

static void graph(int *value, cudaStream_t first, cudaStream_t second) {
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    cudaEvent_t fork, join;
    OK(cudaEventCreate(&fork));
    OK(cudaEventCreate(&join));
    OK(cudaEventRecord(fork, first));
    OK(cudaEventRecord(join, first));
    OK(cudaMemset(value, 0, sizeof(int)));
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    step<<<1, 1, 0, first>>>(value, 1, 1);
    OK(cudaEventRecord(fork, first));
    OK(cudaStreamWaitEvent(second, fork));
    step<<<1, 1, 0, second>>>(value, 2, 0);
    OK(cudaEventRecord(join, second));
    OK(cudaStreamWaitEvent(first, join));
    OK(cudaStreamEndCapture(first, &captured));
    CHECK(read(value) == 0);
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, fork, join) != cudaSuccess && cudaGetLastError() != cudaSuccess);
    OK(cudaGraphInstantiate(&executable, captured, NULL, NULL, 0));
    OK(cudaGraphDestroy(captured));
    for (int i = 0; i < 3; i++)
        OK(cudaGraphLaunch(executable, first));
    OK(cudaStreamSynchronize(first));
    CHECK(read(value) == 14);
    OK(cudaGraphExecDestroy(executable));
}

static void default_stream_in_a_capture(int *value, cudaStream_t stream) {
    cudaGraph_t captured;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step<<<1, 1>>>(value, 1, 1);
    CHECK(cudaGetLastError() == cudaErrorStreamCaptureImplicit);
    FAILS(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(stream, &captured));
}

static int launch_before_main() {
    int *value = managed<int>(1);
    step<<<1, 1>>>(value, 1, 6);
    return read(value);
}

static const int early = launch_before_main();

static void graph_by_nodes(int *value) {
    cudaGraph_t built, child;
    cudaGraphExec_t executable;
    cudaGraphNode_t nodes[3];
    int factor = 3, addend = 4, back = 0;
    void *arguments[] = {&value, &factor, &addend};
    cudaMemsetParams fill = {value, 0, 7, sizeof(int), 1, 1};
    cudaKernelNodeParams launch = {(void *)step, dim3(1), dim3(1), 0, arguments};
    OK(cudaGraphCreate(&built, 0));
    OK(cudaGraphAddMemsetNode(&nodes[0], built, NULL, 0, &fill));
    OK(cudaGraphCreate(&child, 0));
    OK(cudaGraphAddKernelNode(&nodes[1], child, NULL, 0, &launch));
    OK(cudaGraphAddChildGraphNode(&nodes[1], built, NULL, 0, child));
#if CUDART_VERSION < 13000
    OK(cudaGraphAddDependencies(built, &nodes[0], &nodes[1], 1));
#else
    OK(cudaGraphAddDependencies(built, &nodes[0], &nodes[1], NULL, 1));
#endif
    OK(cudaGraphAddMemcpyNode1D(&nodes[2], built, &nodes[1], 1, &back, value, sizeof back, cudaMemcpyDeviceToHost));
    factor = 0; /* the node has its own copy */
    OK(cudaGraphInstantiate(&executable, built, NULL, NULL, 0));
    OK(cudaGraphLaunch(executable, 0));
    wait_for_kernels();
    CHECK(back == 25);
}

static void graph_out_of_order(int *value) {
    cudaGraph_t built;
    cudaGraphExec_t executable;
    cudaGraphNode_t last, first;
    int factor = 10, addend = 0;
    void *arguments[] = {&value, &factor, &addend};
    cudaKernelNodeParams launch = {(void *)step, dim3(1), dim3(1), 0, arguments};
    OK(cudaGraphCreate(&built, 0));
    OK(cudaGraphAddKernelNode(&last, built, NULL, 0, &launch));
    factor = 0, addend = 3;
    OK(cudaGraphAddKernelNode(&first, built, NULL, 0, &launch));
#if CUDART_VERSION < 13000
    OK(cudaGraphAddDependencies(built, &first, &last, 1));
#else
    OK(cudaGraphAddDependencies(built, &first, &last, NULL, 1));
#endif
    OK(cudaGraphInstantiate(&executable, built, NULL, NULL, 0));
    OK(cudaGraphLaunch(executable, 0));
    CHECK(read(value) == 30);

    addend = 4;
    OK(cudaGraphExecKernelNodeSetParams(executable, first, &launch));
    OK(cudaGraphLaunch(executable, 0));
    CHECK(read(value) == 40);

    cudaGraphExecUpdateResultInfo info;
    addend = 5;
    OK(cudaGraphKernelNodeSetParams(first, &launch));
    OK(cudaGraphExecUpdate(executable, built, &info));
    OK(cudaGraphLaunch(executable, 0));
    CHECK(read(value) == 50);
}

/* The default stream and the blocking streams take turns, with no events. There are more streams than queues. */
static void implicit_order(int *value) {
    cudaStream_t streams[40];
    int expected = 0;
    OK(cudaMemset(value, 0, sizeof(int)));
    for (cudaStream_t &stream : streams) {
        OK(cudaStreamCreate(&stream));
        step<<<1, 1, 0, stream>>>(value, -1, 7);
        step<<<1, 1>>>(value, 1, 2 * (&stream - streams));
        expected = 7 - expected + 2 * (&stream - streams);
    }
    CHECK(read(value) == expected);
    for (cudaStream_t stream : streams)
        OK(cudaStreamDestroy(stream));
}

static void threads() {
    std::vector<std::thread> workers;
    int results[4];
    for (int &result : results)
        workers.emplace_back([&result] {
            int *value;
            cudaMalloc(&value, sizeof(int));
            cudaMemset(value, 0, sizeof(int));
            for (int i = 0; i < 100; i++)
                step<<<1, 1>>>(value, 1, 1);
            cudaMemcpy(&result, value, sizeof(int), cudaMemcpyDeviceToHost);
            cudaSetDevice(99); /* an error that must stay this thread's */
        });
    for (int i = 0; i < 4; i++) {
        workers[i].join();
        CHECK(results[i] == 100);
    }
    OK(cudaGetLastError());
}

static void driver_api() {
    CUdeviceptr words;
    unsigned back[3] = {};
    const char *name = "";
    OK(cuMemAlloc(&words, sizeof back));
    OK(cuMemsetD32(words, 0x01020304, 3));
    OK(cuMemsetD8(words + 5, 0xFF, 2));
    step<<<1, 1>>>((int *)words + 2, 0, 9);
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoH(back, words, sizeof back));
    CHECK(back[0] == 0x01020304 && back[1] == 0x01FFFF04 && back[2] == 9);
    OK(cuMemFree(words));
    OK(cuGetErrorName(cuMemFree(words), &name));
    CHECK(!strcmp(name, "CUDA_ERROR_INVALID_VALUE"));
    OK(cudaGetLastError());
}

int main() {
    cudaStream_t first, second;
    int *value;
    srand(5);
    int first_random = rand();
    srand(5);
    OK(cudaMalloc(&value, sizeof(int)));
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    ordering(value, first, second);
    graph(value, first, second);
    default_stream_in_a_capture(value, first);
    graph_by_nodes(value);
    graph_out_of_order(value);
    implicit_order(value);
    CHECK(early == 6);
    threads();
    driver_api();
    OK(cudaStreamDestroy(first));
    CHECK(rand() == first_random);
    return verdict();
}
