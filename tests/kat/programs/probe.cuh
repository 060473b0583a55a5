// The frame of kat's device tests. A program defines `checks`, which is compiled twice: on the device SAME records its
// first argument, and on the host, where `checks` runs once for each thread of the launch, its second. The two records
// must agree. With a cubin as its argument, the program runs that file's kernel, which is how NVRTC's output is tested.
#ifndef PROBE_CUH
#define PROBE_CUH

#ifndef __CUDACC_RTC__
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>
#endif

#ifdef __CUDACC_RTC__
#define BOTH __device__
#else
#define BOTH __host__ __device__
#endif

#ifdef __CUDA_ARCH__
#define DEVICE(...) __VA_ARGS__
#define HOST(...)
#define SAME(actual, ...) t.record(canonical(actual))
#else
#define DEVICE(...)
#define HOST(...) __VA_ARGS__
#define SAME(actual, ...) t.expect(canonical(__VA_ARGS__), #actual, __LINE__)
#endif
// For what is the same code on both sides, such as arithmetic on constants.
#define HOLDS(...) SAME(bool(__VA_ARGS__), true)

using u64 = unsigned long long;
using i64 = long long;

constexpr unsigned max_records = 2048, workspace_bytes = 1 << 16, dynamic_shared_bytes = 1000;

template <typename T>
BOTH u64 canonical(T x) {
    return u64(x);
}
inline BOTH u64 canonical(double x) {
    union {
        double number;
        u64 bits;
    } both = {x};
    return x != x ? ~0ull : both.bits;
}
inline BOTH u64 canonical(float x) {
    return canonical(double(x));
}
inline BOTH u64 canonical(uint3 v) {
    return v.x + 1000ull * v.y + 1000000ull * v.z;
}

struct Probe {
    uint3 grid, block, block_index, thread_index;
    unsigned blocks, size, block_id, id, global_id, warp, lane, lanes; // `lanes` is the size of this thread's warp
    unsigned seed, count = 0;
    u64 *records;
    unsigned char *workspace; // the block's own, zeroed

    BOTH Probe(uint3 grid_, uint3 block_, uint3 b, uint3 p, unsigned seed_, u64 *all_records, unsigned char *workspaces)
        : grid(grid_), block(block_), block_index(b), thread_index(p), seed(seed_) {
        blocks = grid.x * grid.y * grid.z;
        size = block.x * block.y * block.z;
        block_id = b.x + grid.x * (b.y + grid.y * b.z);
        id = p.x + block.x * (p.y + block.y * p.z);
        global_id = block_id * size + id;
        warp = id / 32;
        lane = id % 32;
        lanes = size - 32 * warp < 32 ? size - 32 * warp : 32;
        records = all_records + u64(global_id) * max_records;
        workspace = workspaces + u64(block_id) * workspace_bytes;
    }

    // Random bits for a thread of this block, which the compiler cannot foresee.
    BOTH u64 bits_of(unsigned thread, unsigned which = 0) const {
        u64 x = (u64(seed + which) << 32 | block_id << 16 | thread) * 0x9E3779B97F4A7C15ull;
        x = (x ^ x >> 31) * 0xBF58476D1CE4E5B9ull;
        return x ^ x >> 29;
    }
    BOTH u64 bits(unsigned which = 0) const { return bits_of(id, which); }
    BOTH u64 lane_bits(unsigned other_lane, unsigned which = 0) const { return bits_of(32 * warp + other_lane, which); }
    BOTH unsigned warp_mask() const { return ~0u >> (32 - lanes); }

    // The last record holds the count.
    BOTH void record(u64 value) { records[count++] = value; }
    BOTH void finish() { records[max_records - 1] = count; }

#ifndef __CUDACC_RTC__
    unsigned failures = 0;
    void expect(u64 wanted, const char *expression, int line) {
        const u64 got = count + 1 < max_records ? records[count] : ~wanted;
        if (got != wanted && ++failures <= 20)
            printf("FAIL line %d, check %u, block %u, thread %u of %u: %s is %#llx, not %#llx\n", line, count, block_id,
                   id, size, expression, got, wanted);
        count++;
    }
#endif
};

BOTH void checks(Probe &t);

extern "C" __global__ void __launch_bounds__(1024) probe(u64 *records, unsigned char *workspaces, unsigned seed) {
    Probe t({gridDim.x, gridDim.y, gridDim.z}, {blockDim.x, blockDim.y, blockDim.z},
            {blockIdx.x, blockIdx.y, blockIdx.z}, {threadIdx.x, threadIdx.y, threadIdx.z}, seed, records, workspaces);
    checks(t);
    t.finish();
}

#ifdef __CUDACC_RTC__
#define LAUNCHES(...)
#else
#define LAUNCHES(...)                                                                                                  \
    int main(int argc, char **argv) {                                                                                  \
        return run_launches(argc > 1 ? argv[1] : nullptr, {__VA_ARGS__});                                              \
    }

struct Launch {
    uint3 grid, block;
};

inline void require(cudaError_t status) {
    if (status == cudaSuccess)
        return;
    printf("FAIL %s\n", cudaGetErrorString(status));
    exit(1);
}

inline const void *find_kernel(const char *cubin) {
#ifndef __LATHE_CC__
    if (cubin) {
        cudaLibrary_t library;
        cudaKernel_t kernel;
        require(cudaLibraryLoadFromFile(&library, cubin, nullptr, nullptr, 0, nullptr, nullptr, 0));
        require(cudaLibraryGetKernel(&kernel, library, "probe"));
        return kernel;
    }
#endif
    require(cubin ? cudaErrorNotSupported : cudaSuccess);
    return reinterpret_cast<const void *>(probe);
}

inline uint3 position_of(unsigned id, uint3 shape) {
    return {id % shape.x, id / shape.x % shape.y, id / shape.x / shape.y};
}

inline int run_launches(const char *cubin, std::vector<Launch> launches) {
    // An OpenCL driver builds the kernel anew for each shape of block.
    if (getenv("FIRST_LAUNCH_ONLY"))
        launches.resize(1);
    const void *kernel = find_kernel(cubin);
    unsigned seed = 0, failed_threads = 0;
    u64 total = 0;
    for (const Launch &launch : launches) {
        const unsigned blocks = launch.grid.x * launch.grid.y * launch.grid.z,
                       size = launch.block.x * launch.block.y * launch.block.z;
        std::vector<u64> records(u64(blocks) * size * max_records);
        const size_t record_bytes = records.size() * sizeof(u64), bytes = record_bytes + blocks * workspace_bytes;
        unsigned char *memory;
        require(cudaMalloc(&memory, bytes));
        require(cudaMemset(memory, 0, bytes));
        unsigned char *workspaces = memory + record_bytes;
        seed += 1000;
        void *arguments[] = {&memory, &workspaces, &seed};
        require(cudaLaunchKernel(kernel, launch.grid, launch.block, arguments, dynamic_shared_bytes, nullptr));
        require(cudaDeviceSynchronize());
        require(cudaMemcpy(records.data(), memory, record_bytes, cudaMemcpyDeviceToHost));
        require(cudaFree(memory));
        for (unsigned i = 0; i < blocks * size && failed_threads < 3; i++) {
            Probe t(launch.grid, launch.block, position_of(i / size, launch.grid), position_of(i % size, launch.block),
                    seed, records.data(), workspaces);
            checks(t);
            const bool miscounted = t.records[max_records - 1] != t.count;
            if (miscounted)
                printf("FAIL thread %u made %llu checks, not %u\n", i, t.records[max_records - 1], t.count);
            failed_threads += miscounted || t.failures != 0;
            total += t.count;
        }
    }
    if (failed_threads == 0)
        printf("passed %llu checks\n", total);
    return failed_threads != 0;
}
#endif

#endif
