// Times kat's warp and block reductions and scans beside CUB's, and prints a line of JSON for each.
//
// "stream" is a kernel that loads one value a thread, combines and stores. "repeated" combines 64 times in registers,
// which leaves nothing but the collective to measure. CUB is told the block size at compile time; kat is timed
// both without it and with it.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include <kat/on_device/collaboration/grid.cuh>
#include <kat/on_device/sequence_ops/block.cuh>

constexpr int count = 1 << 24, repeats = 64, samples = 15;

// `group` threads share one result in a reduction; in a scan, each has its own.
#define COLLECTIVE(name, result_group, kat_call, CubType, storage_count, storage_index, cub_call)                      \
    template <typename T, int Block>                                                                                   \
    struct name {                                                                                                      \
        static constexpr int group = result_group;                                                                     \
        static constexpr const char *label = #name;                                                                    \
        static __device__ T with_kat(T x) { return kat_call(x); }                                                      \
        static __device__ T with_cub(T x) {                                                                            \
            __shared__ typename CubType::TempStorage storage[storage_count];                                           \
            CubType collective(storage[storage_index]);                                                                \
            cub_call;                                                                                                  \
            return x;                                                                                                  \
        }                                                                                                              \
        static constexpr bool cub_needs_barrier = storage_count == 1;                                                  \
    }
#define BLOCK_OF(Algorithm, ...) cub::Algorithm<T, Block, ##__VA_ARGS__>
COLLECTIVE(warp_reduce, 32, kat::warp::sum, cub::WarpReduce<T>, Block / 32, threadIdx.x / 32, x = collective.Sum(x));
COLLECTIVE(warp_scan, 1, kat::warp::prefix_sum, cub::WarpScan<T>, Block / 32, threadIdx.x / 32,
           collective.InclusiveSum(x, x));
COLLECTIVE(block_reduce, Block, kat::linear_grid::block::sum, BLOCK_OF(BlockReduce), 1, 0, x = collective.Sum(x));
COLLECTIVE(block_scan, 1, kat::linear_grid::block::prefix_sum, BLOCK_OF(BlockScan, cub::BLOCK_SCAN_WARP_SCANS), 1, 0,
           collective.InclusiveSum(x, x));

enum Side { Kat, KatToldSize, Cub, sides };

template <typename Collective, Side Who, bool Repeated, int Block, typename T>
__global__ void __launch_bounds__(Block) combine(const T *input, T *output) {
    constexpr bool UseKat = Who != Cub;
    if (Who == KatToldSize)
        __builtin_assume(blockDim.x == Block && blockDim.y == 1 && blockDim.z == 1);
    const unsigned i = blockIdx.x * Block + threadIdx.x;
    T x = input[i], result = UseKat ? Collective::with_kat(x) : Collective::with_cub(x);
#pragma unroll 1
    for (int round = 1; Repeated && round < repeats; round++) {
        if (!UseKat && Collective::cub_needs_barrier)
            __syncthreads(); // kat's own barrier is inside the call
        x += 1;
        result += UseKat ? Collective::with_kat(x) : Collective::with_cub(x);
    }
    if (threadIdx.x % Collective::group == 0)
        output[i / Collective::group] = result;
}

static void require(cudaError_t status) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

template <typename T>
struct Buffers {
    T *input, *output[sides];

    Buffers() {
        std::vector<T> values(count);
        for (T &value : values)
            value = T(rand() % 200 - 100); // sums are exact, so all must agree to the bit
        for (T **buffer : {&input, &output[Kat], &output[KatToldSize], &output[Cub]})
            require(cudaMalloc(buffer, count * sizeof(T)));
        require(cudaMemcpy(input, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
};

template <typename T>
__global__ void compare(const T *a, const T *b, int n) {
    kat::linear_grid::grid::at_grid_stride(n, [&](unsigned i) { assert(a[i] == b[i]); });
}

template <typename Collective, bool Repeated, int Block, typename T>
void measure(const char *type, const Buffers<T> &buffers) {
    void (*kernels[sides])(const T *, T *) = {combine<Collective, Kat, Repeated, Block, T>,
                                              combine<Collective, KatToldSize, Repeated, Block, T>,
                                              combine<Collective, Cub, Repeated, Block, T>};
    const int n = (Repeated ? count / 4 : count) / Block * Block;
    std::vector<float> times[sides];
    cudaEvent_t start, stop;
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&stop));
    for (int side = 0; side < sides; side++)
        require(cudaMemset(buffers.output[side], 0x55 + side, n * sizeof(T)));
    for (int sample = 0; sample < sides * samples; sample++) {
        const int side = sample % sides;
        // The untimed launch keeps the device busy while the timed ones are queued.
        for (int launch = 0; launch < 5; launch++) {
            if (launch == 1)
                require(cudaEventRecord(start));
            kernels[side]<<<n / Block, Block>>>(buffers.input, buffers.output[side]);
        }
        require(cudaEventRecord(stop));
        require(cudaEventSynchronize(stop));
        require(cudaEventElapsedTime(&times[side].emplace_back(), start, stop));
    }
    for (Side side : {Kat, KatToldSize})
        compare<<<1024, 256>>>(buffers.output[side], buffers.output[Cub], n / Collective::group);
    require(cudaDeviceSynchronize());
    for (auto &side : times)
        std::sort(side.begin(), side.end());
    printf("{\"collective\": \"%s\", \"type\": \"%s\", \"block\": %d, \"kernel\": \"%s\", \"kat_us\": %.2f, "
           "\"told_us\": %.2f, \"cub_us\": %.2f}\n",
           Collective::label, type, Block, Repeated ? "repeated" : "stream", times[Kat][samples / 2] * 250,
           times[KatToldSize][samples / 2] * 250, times[Cub][samples / 2] * 250);
}

template <template <typename, int> class Collective, int... Blocks, typename T>
void measure_blocks(const char *type, const Buffers<T> &buffers) {
    ((measure<Collective<T, Blocks>, false, Blocks>(type, buffers),
      measure<Collective<T, Blocks>, true, Blocks>(type, buffers)),
     ...);
}

template <typename T>
void measure_all(const char *type) {
    const Buffers<T> buffers;
    measure_blocks<warp_reduce, 256>(type, buffers);
    measure_blocks<warp_scan, 256>(type, buffers);
    measure_blocks<block_reduce, 64, 128, 192, 256, 384, 512, 768, 1024>(type, buffers);
    measure_blocks<block_scan, 64, 128, 192, 256, 384, 512, 768, 1024>(type, buffers);
}

int main() {
    measure_all<float>("float");
    measure_all<int>("int");
}
