// What the tensor-core products share: the roles in a block.
//
// A block has three warpgroups. One thread of the first keeps a ring of stages filled by TMA; the other two multiply,
// each 64 rows of the tile. Where blocks come in pairs (clusters), their tiles lie one above the other, so each loads
// half of their common piece of B and multicasts it.
#pragma once

#include "../../kat/hopper/dependent_launch.cuh"
#include "../../kat/hopper/ring.cuh"
#include "../../kat/hopper/tma.cuh"
#include "../../kat/hopper/wgmma.cuh"
#include "arguments.cuh"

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
constexpr int warp_rows = 16, tile_rows = consumer_warps * warp_rows;
constexpr int producer_registers = 40, consumer_registers = 232;
constexpr int pair_blocks = 2;

// The ranks of a multicast to the whole cluster.
__host__ __device__ constexpr unsigned short every_block(int blocks) {
    return (1 << blocks) - 1;
}

#if KAT_HOPPER
// The body of a kernel: sets up the ring, and gives each warpgroup its role and the registers that the role needs.
template <typename Ring, typename Produce, typename Consume>
__device__ __forceinline__ void run_roles(Ring &barriers, Produce produce, Consume consume) {
    if (threadIdx.x == 0)
        barriers.init(consumers);
    cluster::arrive_relaxed();
    cluster::wait();
    wait_for_previous_kernel();
    allow_next_kernel();

    const int role = warpgroup::id();
    if (role == 0) {
        warpgroup::shrink_registers<producer_registers>();
        if (threadIdx.x < 32 && elect_one())
            produce();
    } else {
        warpgroup::grow_registers<consumer_registers>();
        consume(role - 1);
    }
}
#endif

} // namespace hopper
} // namespace lathe
