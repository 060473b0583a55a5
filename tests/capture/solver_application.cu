// A time loop that knows nothing of Lathe. Each word on its command line turns on one habit of real programs.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

struct Fields {
    int count;
    const float *from;
    float *to;
};

__constant__ float bias;
__device__ int relaxations;

__global__ void scale(int n, float factor, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = factor * x[i] + bias;
}

__global__ void relax(int n, const float *y, float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        x[i] = 0.5f * x[i] + y[i];
    if (i == 0)
        atomicAdd(&relaxations, 1);
}

__global__ void twice(Fields fields) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < fields.count)
        fields.to[i] = 2 * fields.from[i];
}

__global__ void clear(Fields fields) {
    fields.to[blockIdx.x * blockDim.x + threadIdx.x] = 0;
}

__global__ void append(float *pool, size_t from, size_t to) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    pool[to + i] = -pool[from + i];
}

__global__ void start(float *x, size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        x[i] = (float)(i % 97 + 1);
}

static int word_count;
static char **words;

static bool has(const char *word) {
    for (int i = 1; i < word_count; i++)
        if (!strcmp(words[i], word))
            return true;
    return false;
}

static double sum_of(const float *values, int n) {
    static float host[1 << 14];
    cudaMemcpy(host, values, n * sizeof(float), cudaMemcpyDeviceToHost);
    double sum = 0;
    for (int i = 0; i < n; i++)
        sum += host[i] * (i % 7 + 1.0);
    return sum;
}

// Small arrays in one large allocation, as a framework has them.
static int use_pool() {
    const size_t pool_count = has("huge") ? (size_t)10 << 28 : has("large") ? 96 << 20 : 1 << 20, n = 1 << 14;
    float *pool;
    cudaMalloc(&pool, pool_count * sizeof(float));
    start<<<256, 256>>>(pool, pool_count);
    for (int step = 0; step < 2; step++)
        twice<<<n / 256, 256>>>(Fields{(int)n, pool + 4096, pool + pool_count / 2});
    for (int step = 0; step < 3; step++)
        clear<<<n / 256, 256>>>(Fields{(int)n, nullptr, pool + pool_count / 4});
    append<<<n / 256, 256>>>(pool, pool_count / 8 * 3, pool_count / 8 * 7);
    printf("%.9g\n", sum_of(pool + pool_count / 2, n));
    return cudaDeviceSynchronize();
}

// A time step over arrays that lie far apart in such a pool.
static int step_in_pool() {
    const size_t pool_count = has("huge") ? (size_t)10 << 28 : 20 << 20, n = 1 << 14;
    float *pool;
    cudaMalloc(&pool, pool_count * sizeof(float));
    start<<<256, 256>>>(pool, pool_count);

    float *x = pool + 8192, *y = x + 16 * n, *kept = pool + pool_count - 2 * n;
    for (int step = 0; step < 6; step++) {
        cudaMemsetAsync(kept, 0, 64);
        scale<<<n / 256, 256>>>(n, 0.25f, x, y);
        twice<<<n / 256, 256>>>(Fields{(int)n, y + n, x});
        cudaMemcpyAsync(kept + 16, y, n * sizeof(float), cudaMemcpyDeviceToDevice);
    }
    printf("%.9g\n", sum_of(kept, n));
    return cudaDeviceSynchronize();
}

int main(int argc, char **argv) {
    word_count = argc, words = argv;
    if (has("pool") && has("steps"))
        return step_in_pool();
    if (has("pool"))
        return use_pool();

    const int n = 1024, steps = 12;
    float *x, *y, *kept, one = 1;
    cudaMalloc(&x, 2 * n * sizeof(float));
    cudaMalloc(&y, 2 * n * sizeof(float));
    cudaMalloc(&kept, 2 * n * sizeof(float));
    cudaMemset(y, 0, 2 * n * sizeof(float));
    cudaMemcpyToSymbol(bias, &one, sizeof one);
    start<<<2, 64>>>(x, 2 * n);

    for (int block = 32; has("autotune") && block <= 512; block *= 2)
        for (int trial = 0; trial < 20; trial++)
            scale<<<n / block, block>>>(n, 0.25f, x, y);

    cudaStream_t stream, side;
    cudaEvent_t ready;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    cudaEventCreate(&ready);
    cudaDeviceSynchronize();

    auto queue_step = [&](int step) {
        int count = has("shrink") && step >= 6 ? n - 300 : n;
        float factor = has("vary") ? 0.25f + step / 64.0f : 0.25f;
        float *to = has("shift") && step >= 6 ? y + 1 : y;
        if (has("copies")) {
            cudaMemcpyToSymbolAsync(bias, &factor, sizeof factor, 0, cudaMemcpyHostToDevice, stream);
            cudaMemsetAsync(y, 0, 64, stream);
        }

        scale<<<(count + 127) / 128, 128, 0, stream>>>(count, factor, x, has("alias") && step >= 6 ? x : to);
        if (has("peek") && step % 4 == 3) {
            cudaStreamSynchronize(stream);
            printf("%.9g\n", sum_of(y, n));
        }

        relax<<<(count + 127) / 128, 128, 0, stream>>>(count, to, x);
        if (has("copies")) {
            cudaEventRecord(ready, stream);
            cudaStreamWaitEvent(side, ready, 0);
            cudaMemcpyAsync(kept, x, n * sizeof(float), cudaMemcpyDeviceToDevice, side);
            cudaStreamSynchronize(side);
            sum_of(kept, 4);
        }
    };

    cudaGraphExec_t executable = nullptr;
    if (has("graph")) {
        cudaGraph_t graph;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        queue_step(has("shrink") ? 6 : 0);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph, 0);
        cudaGraphDestroy(graph);
    }

    for (int step = 0; step < steps; step++) {
        if (has("profile") && step == 4)
            cudaProfilerStart();
        nvtxRangePushA(step < 9 ? "early" : "late");
        if (executable)
            cudaGraphLaunch(executable, stream);
        else
            queue_step(step);
        nvtxRangePop();
        if (has("profile") && step == 8)
            cudaProfilerStop();
    }

    // The last launch may be the start of a step that never comes.
    if (has("tail") || has("vanish"))
        scale<<<n / 128, 128, 0, stream>>>(n, 0.25f, x, y);
    if (has("vanish"))
        return 0;

    int relaxed = 0;
    cudaError_t error = cudaDeviceSynchronize();
    cudaMemcpyFromSymbol(&relaxed, relaxations, sizeof relaxed);
    printf("%.9g %.9g %d\n", sum_of(x, 2 * n), sum_of(y, 2 * n), relaxed);
    return error ? 9 : has("fail") ? 3 : 0;
}
