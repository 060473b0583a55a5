#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.h"

namespace cg = cooperative_groups;

struct Seen {
    int sum, scan, neighbour, ballot, tile, odd_rank, odd_sum, matches, count, run_time_rank;
    double wide;
};

__global__ void look(Seen *all) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto eight = cg::tiled_partition<8>(warp);
    int rank = block.thread_rank();
    Seen &seen = all[rank];
    seen.sum = cg::reduce(eight, rank, cg::plus<int>());
    seen.scan = cg::exclusive_scan(warp, 2);
    seen.neighbour = eight.shfl_down(rank, 1);
    seen.ballot = eight.ballot(rank % 4 == 0);
    seen.tile = 10 * warp.meta_group_rank() + eight.meta_group_rank();
    seen.wide = __shfl_xor_sync(~0U, rank + 0.25, 16);
    seen.matches = __match_any_sync(~0U, rank / 16);
    seen.run_time_rank = cg::tiled_partition(block, 4).thread_rank();
    cg::coalesced_group same_parity = cg::binary_partition(warp, rank % 2);
    seen.odd_rank = same_parity.thread_rank();
    seen.odd_sum = cg::reduce(same_parity, rank, cg::plus<int>());
    seen.count = __syncthreads_count(rank % 3 == 0);
}

/* Some versions of LLVM would read `offset` before the barrier. */
__global__ void broadcast(int *values, const int *offsets) {
    __shared__ int offset;
    if (threadIdx.x == 0)
        offset = offsets[blockIdx.x];
    __syncthreads();
    values[threadIdx.x] += offset;
}

/* Tiles of two sizes that go at their own pace. A GPU mixes up those that wait at one barrier. */
__global__ void nested_tiles(int *sums, unsigned *barriers) {
    auto large = cg::tiled_partition<128>(cg::this_thread_block());
    auto small = cg::tiled_partition<64>(large);
    int sum = 0;
    for (unsigned round = 0; round <= large.meta_group_rank(); round++) {
        sum += cg::reduce(small, (int)threadIdx.x, cg::plus<int>());
        sum += cg::reduce(large, 1, cg::plus<int>());
    }
    sums[threadIdx.x] = sum;

#ifdef __LATHE_CC__
    if (small.thread_rank() == 0)
        atomicOr(barriers, 1U << cg::details::tile_barrier(64) | 1U << cg::details::tile_barrier(128));
#endif
}

static void check_nested_tiles() {
    int *sums = managed<int>(512);
    unsigned *barriers = managed<unsigned>(1);
    *barriers = 1; /* that of __syncthreads */
    nested_tiles<<<1, 512>>>(sums, barriers);
    wait_for_kernels();

#ifdef __LATHE_CC__
    CHECK(__builtin_popcount(*barriers) == 1 + 8 + 4);
#endif
    for (int i = 0; i < 512; i++)
        NEAR(sums[i], (i / 128 + 1) * (i / 64 * 4096 + 2016 + 128), 0);
}

int main() {
    check_nested_tiles();

    int *values = managed<int>(65);
    values[64] = 5;
    broadcast<<<1, 64>>>(values, values + 64);
    wait_for_kernels();
    CHECK(values[0] == 5 && values[63] == 5);

    Seen *all = managed<Seen>(64);
    look<<<1, dim3(16, 4)>>>(all);
    wait_for_kernels();
    for (int i = 0; i < 64; i++) {
        NEAR(all[i].sum, i / 8 * 64 + 28, 0);
        NEAR(all[i].scan, i % 32 * 2, 0);
        NEAR(all[i].neighbour, i + (i % 8 < 7), 0);
        NEAR(all[i].ballot, 0x11, 0);
        NEAR(all[i].tile, i / 32 * 10 + i % 32 / 8, 0);
        NEAR(all[i].wide, (i ^ 16) + 0.25, 0);
        NEAR((unsigned)all[i].matches, 0xFFFFU << (i & 16), 0);
        NEAR(all[i].run_time_rank, i % 4, 0);
        NEAR(all[i].odd_rank, i % 32 / 2, 0);
        NEAR(all[i].odd_sum, 240 + 16 * (i % 2) + 512 * (i / 32), 0);
        NEAR(all[i].count, 22, 0);
    }
    return verdict();
}
