// What the two tensor-core products share: the roles in a block, and how tiles are dealt out.
//
// A block has three warpgroups. One thread of the first keeps a ring of stages filled by TMA; the other two multiply,
// each 64 rows of the tile. Blocks are persistent, and come in pairs (clusters) whose tiles lie one above the other, so
// each loads half of their common piece of B and multicasts it.
#pragma once

#include "../../kat/hopper/dependent_launch.cuh"
#include "../../kat/hopper/ring.cuh"
#include "../../kat/hopper/tma.cuh"
#include "../../kat/hopper/wgmma.cuh"
#include "problem.cuh"

// A program built for several targets holds every kernel for each. Outside sm_90a these kernels are empty.
#if KAT_HOPPER
#define LATHE_CLUSTER(blocks) __cluster_dims__(blocks, 1, 1)
#else
#define LATHE_CLUSTER(blocks)
#endif

namespace lathe {
namespace hopper {

using namespace kat::hopper;

constexpr int consumers = 2, block_threads = (1 + consumers) * warpgroup::size;
constexpr int consumer_threads = consumers * warpgroup::size, consumer_warps = consumer_threads / 32;
constexpr int producer_registers = 40, consumer_registers = 232;
constexpr int pair_blocks = 2;

// The ranks of a multicast to the whole cluster.
__host__ __device__ constexpr unsigned short every_block(int blocks) {
    return (1 << blocks) - 1;
}

#if KAT_HOPPER
// Calls `visit` with each tile of this block. A cluster's tiles make a stack, and the matrix is `rows` by `columns`
// stacks. Stacks that run at the same time come from a band `band_tiles` tiles high.
template <int Blocks, typename Visit>
__device__ __forceinline__ void for_each_tile(int rows, int columns, int band_tiles, Visit visit) {
    for (int stack = blockIdx.x / Blocks; stack < rows * columns; stack += gridDim.x / Blocks) {
        const TilePlace place = place_tile(stack, rows, columns, band_tiles / Blocks);
        visit(TilePlace{place.row * Blocks + static_cast<int>(blockIdx.x % Blocks), place.column});
    }
}

// The body of a kernel: sets up the ring, and gives each warpgroup its role and the registers that the role needs.
// A kernel that shares no output with the one before it in the stream, and needs none, may run beside that one.
template <typename Ring, typename Produce, typename Consume>
__device__ __forceinline__ void run_roles(Ring &barriers, bool needs_previous, Produce produce, Consume consume) {
    if (threadIdx.x == 0)
        barriers.init(consumers);
    cluster::arrive_relaxed();
    cluster::wait();
    if (needs_previous)
        wait_for_previous_kernel();
    allow_next_kernel();

    const int role = warpgroup::id();
    if (role == 0) {
        warpgroup::shrink_registers<producer_registers>();
        if (threadIdx.x < 32 && elect_one())
            produce();
        if (!needs_previous && blockIdx.x == gridDim.x - 1)
            wait_for_previous_kernel(); // What follows in the stream waits only for this kernel.
    } else {
        warpgroup::grow_registers<consumer_registers>();
        consume(role - 1);
    }
}
#endif

// The fewest blocks that need no more rounds than the whole chip would. Power limits these kernels, and blocks that
// keep in step share more through L2.
template <int Blocks>
unsigned persistent_blocks(const Context &context, int stacks) {
    return Blocks * ceil_div(stacks, ceil_div(stacks, context.multiprocessors / Blocks));
}

} // namespace hopper
} // namespace lathe
