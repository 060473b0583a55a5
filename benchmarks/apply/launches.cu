// What a launch costs the host, in µs: the best of many short bursts. With "steps" it makes steps of 1,000
// launches instead, and with "once" a single launch. With "graph" it gives the time of a node in a graph.
#include <chrono>
#include <cstdio>
#include <cstring>

__global__ void replaced(int n, const float *x, float *y) {
    if (threadIdx.x < n)
        y[threadIdx.x] += x[threadIdx.x] + 1;
}

__global__ void untouched(int n, const float *x, float *y) {
    if (threadIdx.x < n)
        y[threadIdx.x] += x[threadIdx.x] + 2;
}

static double best_burst(void (*kernel)(int, const float *, float *), const float *x, float *y) {
    const int burst = 200;
    double best = 1e9;
    for (int round = 0; round < 100; round++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < burst; i++)
            kernel<<<1, 32>>>(32, x, y);
        std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;

        best = taken.count() / burst < best ? taken.count() / burst : best;
        cudaDeviceSynchronize();
    }
    return best;
}

static double best_node(const float *x, float *y) {
    const int node_count = 200;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < node_count; i++)
        (i % 10 ? untouched : replaced)<<<1, 32, 0, stream>>>(32, x, y);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);

    double best = 1e9;
    for (int round = 0; round < 100; round++) {
        auto start = std::chrono::steady_clock::now();
        cudaGraphLaunch(executable, stream);
        cudaStreamSynchronize(stream);
        std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
        best = taken.count() / node_count < best ? taken.count() / node_count : best;
    }
    return best;
}

int main(int argc, char **argv) {
    float *x, *y;
    cudaMalloc(&x, 1 << 12);
    cudaMalloc(&y, 1 << 20);
    cudaMemset(x, 0, 1 << 12);
    cudaMemset(y, 0, 1 << 20);

    if (argc > 1 && !strcmp(argv[1], "steps")) {
        for (int step = 0; step < 6; step++)
            for (unsigned i = 0, bits = 1; i < 1000; i++, bits = bits * 1664525 + 1013904223)
                (bits >> 31 ? replaced : untouched)<<<1, 32>>>(32, x, y + 32 * i);
    } else if (argc > 1 && !strcmp(argv[1], "graph")) {
        printf("%.4f\n", best_node(x, y));
    } else if (argc > 1) {
        replaced<<<1, 32>>>(32, x, y);
    } else {
        printf("%.4f ", best_burst(untouched, x, y));
        printf("%.4f\n", best_burst(replaced, x, y));
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
