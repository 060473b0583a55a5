// What the tensor-core products share: the roles in a block.
//
// A block has three warpgroups. The first keeps a ring of stages filled by TMA; the other two multiply, each 64 rows of
// the tile. Where blocks come in pairs, within a cluster, their tiles are neighbours, so each loads half of the operand
// that they have in common, and multicasts it.
//
// A launch prefetches only the first 64 KB of a kernel's code. If L2 is cold, each further KB costs about a
// microsecond. So the usual paths come first in the source, and long rare ones come last, or are not inlined.
#pragma once

#include "../../kat/hopper/dependent_launch.cuh"
#include "../../kat/hopper/ring.cuh"
#include "../../kat/hopper/tma.cuh"
#include "../../kat/hopper/wgmma.cuh"
#include "arguments.cuh"

namespace lathe {
namespace hopper {

using namespace kat::hopper;

constexpr int consumers = 2, block_threads = (1 + consumers) * warpgroup::size;
constexpr int consumer_threads = consumers * warpgroup::size, consumer_warps = consumer_threads / 32;
constexpr int warp_rows = 16, tile_rows = consumer_warps * warp_rows;
constexpr int producer_registers = 40, consumer_registers = 232;

// One warp starts boxes on their way too slowly for small or transposed stages, so two share each stage. If they took
// turns with the stages, they would mix their boxes, and the first stage would arrive no sooner than the second. They
// are not warp 0, which is still busy with the barriers when they start.
constexpr int producer_warps = 2, first_producer_warp = 2;

constexpr int pair_blocks = 2;

#if KAT_HOPPER
// The ranks of a multicast to this block's pair.
__device__ __forceinline__ unsigned short ranks_of_pair() {
    return 3 << cluster::block_rank() / pair_blocks * pair_blocks;
}

// The shuffle tells the compiler that the whole warp agrees.
__device__ __forceinline__ int warp_number() {
    return __shfl_sync(~0u, threadIdx.x / 32, 0);
}

// Asked this way round, the compiler puts the producer's short code first.
__device__ __forceinline__ bool is_producer() {
    return __shfl_sync(~0u, threadIdx.x < warpgroup::size, 0);
}

// A block starts in two halves, between which each warp works out its first tile. The first half follows thread 0's
// setting up of the barriers.
__device__ __forceinline__ void begin_start() {
    cluster::arrive_relaxed();
}

__device__ __forceinline__ void finish_start() {
    cluster::wait();
    wait_for_previous_kernel();
    allow_next_kernel();
}

// The body of a kernel: sets up the ring, and gives each warpgroup its role and the registers that the role needs.
template <int Producers, typename Ring, typename Produce, typename Consume>
__device__ __forceinline__ void run_roles(Ring &barriers, Produce produce, Consume consume) {
    if (threadIdx.x == 0)
        barriers.init(consumers, Producers);
    begin_start();

    const int role = warpgroup::id();
    if (!is_producer()) {
        warpgroup::grow_registers<consumer_registers>();
        consume(role - 1);
    } else {
        warpgroup::shrink_registers<producer_registers>();
        const int warp = warp_number();
        if (warp >= first_producer_warp && warp < first_producer_warp + Producers)
            produce(warp - first_producer_warp);
    }
}
#endif

} // namespace hopper
} // namespace lathe
