/* CUB's warp, block and device algorithms, against the host's. */
#include <cub/cub.cuh>

#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

enum { THREADS = 128, EACH = 4, TILE = THREADS * EACH, COUNT = 100 * TILE, BINS = 64 };

__global__ void in_blocks(const int *values, int *sorted, int *before, int *warp_sums) {
    typedef cub::BlockLoad<int, THREADS, EACH, cub::BLOCK_LOAD_WARP_TRANSPOSE> Load;
    typedef cub::BlockScan<int, THREADS> Scan;
    typedef cub::BlockRadixSort<int, THREADS, EACH> Sort;
    typedef cub::WarpReduce<int> WarpSum;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
        Sort::TempStorage sort;
    } storage;
    __shared__ WarpSum::TempStorage of_warp[THREADS / 32];
    int own[EACH], sums[EACH], start = blockIdx.x * TILE;
    Load(storage.load).Load(values + start, own);
    int warp_sum = WarpSum(of_warp[threadIdx.x / 32]).Sum(own[0] + own[1] + own[2] + own[3]);
    if (threadIdx.x % 32 == 0)
        warp_sums[(blockIdx.x * THREADS + threadIdx.x) / 32] = warp_sum;
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(own, sums);
    __syncthreads();
    Sort(storage.sort).Sort(own);
    cub::StoreDirectBlocked(threadIdx.x, before + start, sums);
    cub::StoreDirectBlocked(threadIdx.x, sorted + start, own);
}

static void check_blocks(const int *values) {
    int *sorted = managed<int>(COUNT), *before = managed<int>(COUNT), *warp_sums = managed<int>(COUNT / (32 * EACH));
    in_blocks<<<COUNT / TILE, THREADS>>>(values, sorted, before, warp_sums);
    wait_for_kernels();
    for (int start = 0; start < COUNT; start += TILE) {
        std::vector<int> tile(values + start, values + start + TILE), sums(TILE);
        std::partial_sum(tile.begin(), tile.end() - 1, sums.begin() + 1);
        CHECK(std::equal(sums.begin(), sums.end(), before + start));
        CHECK(warp_sums[start / (32 * EACH)] == sums[32 * EACH]);
        std::sort(tile.begin(), tile.end());
        CHECK(std::equal(tile.begin(), tile.end(), sorted + start));
    }
}

/* Once to ask for the size of the workspace, and once to run. */
template <class Algorithm>
static void run(Algorithm algorithm) {
    void *workspace = NULL;
    size_t size = 0;
    OK(algorithm(workspace, size));
    OK(cudaMalloc(&workspace, size));
    OK(algorithm(workspace, size));
    wait_for_kernels();
    OK(cudaFree(workspace));
}

#define RUN(algorithm, ...) run([&](void *workspace, size_t &size) { return algorithm(workspace, size, __VA_ARGS__); })

static void check_device(const int *values, int count) {
    int *out = managed<int>(count), *bounds = managed<int>(4);
    std::vector<int> expected(BINS);
    RUN(cub::DeviceHistogram::HistogramEven, values, out, BINS + 1, -8192, 8192, count);
    for (int i = 0; i < count; i++)
        expected[(values[i] + 8192) / (16384 / BINS)]++;
    CHECK(std::equal(expected.begin(), expected.end(), out));

    bounds[1] = bounds[2] = 777, bounds[3] = count;
    RUN(cub::DeviceSegmentedReduce::Sum, values, out, 3, bounds, bounds + 1);
    CHECK(out[0] == std::accumulate(values, values + 777, 0) && !out[1] &&
          out[2] == std::accumulate(values + 777, values + count, 0));

    float *keys = managed<float>(count), *sorted = managed<float>(count);
    std::copy(values, values + count, keys);
    RUN(cub::DeviceRadixSort::SortKeysDescending, keys, sorted, count);
    std::sort(keys, keys + count, std::greater<float>());
    CHECK(std::equal(keys, keys + count, sorted));
}

int main() {
    int *values = managed<int>(COUNT);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (int)(i * i % 10007) - 5000;
    check_blocks(values);
    check_device(values, COUNT - 3);
    return verdict();
}
