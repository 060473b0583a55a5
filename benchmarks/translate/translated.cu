/* Times kernels.cuh and the rungs of both ladders. nvcc and `lathe cc` each build it as it is. */
#include "kernels.cuh"
#include "workloads.h"

#include "../../suites/gemm/quads.cuh"

/* The rungs use the same names for different constants. */
namespace gemm_naive {
#include "../../suites/gemm/naive.cu"
}
namespace gemm_global_memory_coalescing {
#include "../../suites/gemm/global_memory_coalescing.cu"
}
namespace gemm_shared_memory_cache_blocking {
#include "../../suites/gemm/shared_memory_cache_blocking.cu"
}
namespace gemm_block_tiling_1d {
#include "../../suites/gemm/1D_block_tiling.cu"
}
namespace gemm_block_tiling_2d {
#include "../../suites/gemm/2D_block_tiling.cu"
}
namespace gemm_vectorized_block_tiling {
#include "../../suites/gemm/vectorized_2D_block_tiling.cu"
}
namespace gemm_double_buffering {
#include "../../suites/gemm/double_buffering.cu"
}
namespace gemm_bank_conflict_avoiding {
#include "../../suites/gemm/bank_conflict_avoiding.cu"
}
constexpr int TILE_M = 128, TILE_N = 128, DEPTH = 16, WARP_M = 64, WARP_N = 64, LANES_N = 8, RESIDENT = 2;
namespace gemm_warp_tiling {
#include "../../suites/gemm/warp_tiling.cu"
}
namespace reduce_baseline {
#include "../../suites/reduce/baseline.cu"
}
namespace reduce_shared_memory {
#include "../../suites/reduce/shared_memory.cu"
}
namespace reduce_multiple_add {
#include "../../suites/reduce/multiple_add.cu"
}
namespace reduce_warp_unrolling {
#include "../../suites/reduce/warp_unrolling.cu"
}
namespace reduce_warp_shuffle_down {
#include "../../suites/reduce/warp_shuffle_down.cu"
}

static void check(cudaError_t error) {
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
}

struct Queue {
    float *a, *b, *c;

    void clear() { check(cudaMemset(c, 0, 4UL * count)); }
    void finish() { check(cudaGetLastError()), check(cudaDeviceSynchronize()); }
    void read(std::vector<float> &values) { check(cudaMemcpy(values.data(), c, 4UL * count, cudaMemcpyDeviceToHost)); }
};

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    Queue q;
    unsigned seed = 0;
    for (float **buffer : {&q.a, &q.b, &q.c}) {
        check(cudaMalloc(buffer, 4UL * count));
        check(cudaMemcpy(*buffer, random_floats(++seed).data(), 4UL * count, cudaMemcpyHostToDevice));
    }
    empty<<<1, 32>>>(q.a, q.b, q.c, 0);
    q.finish();
    if (!side)
        return 0;
    measure("empty", q, [&] { empty<<<1, 32>>>(q.a, q.b, q.c, 0); });
#define MEASURE(name, n, grid_x, grid_y, block_x, block_y)                                                             \
    measure(#name, q, [&] { name<<<dim3(grid_x, grid_y), dim3(block_x, block_y)>>>(q.a, q.b, q.c, n); });
    EACH_TWIN(MEASURE)

    if (argc > 3) /* the ladders have no twins */
        return 0;
    int n = side / 2;
#define MEASURE_GEMM(name, tile, block)                                                                                \
    measure("gemm_" #name, q, [&] { gemm_##name::name<<<n / tile * n / tile, block>>>(n, n, n, q.a, q.b, q.c); })
    MEASURE_GEMM(naive, 32, dim3(32, 32));
    MEASURE_GEMM(global_memory_coalescing, 32, dim3(32, 32));
    MEASURE_GEMM(shared_memory_cache_blocking, 32, dim3(32, 32));
    MEASURE_GEMM(block_tiling_1d, 64, 512);
    MEASURE_GEMM(block_tiling_2d, 128, 256);
    MEASURE_GEMM(vectorized_block_tiling, 128, 256);
    MEASURE_GEMM(double_buffering, 128, 256);
    MEASURE_GEMM(bank_conflict_avoiding, 128, 256);
    MEASURE_GEMM(warp_tiling, 128, 128);
#define MEASURE_REDUCE(name, each_block, ...)                                                                          \
    measure("reduce_" #name, q, [&] { reduce_##name::name<<<count / each_block, 256>>>(count, q.a, __VA_ARGS__); })
    MEASURE_REDUCE(shared_memory, 256, q.c);
    MEASURE_REDUCE(multiple_add, 1024, q.c);
    MEASURE_REDUCE(warp_unrolling, 1024, q.c);
    MEASURE_REDUCE(warp_shuffle_down, 4096, q.c);
    MEASURE_REDUCE(baseline, 256, q.c, q.b);
}
