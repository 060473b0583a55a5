// Thread block clusters (sm_90): blocks that run at the same time and reach each other's shared memory.
#pragma once

#include "address.cuh"

namespace kat {
namespace hopper {
namespace cluster {

// This block's number in its cluster.
__device__ __forceinline__ unsigned block_rank() {
    unsigned rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

__device__ __forceinline__ unsigned num_blocks() {
    unsigned count;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
    return count;
}

// The two halves of a barrier over every thread of the cluster. Writes before arrive() are visible after wait().
__device__ __forceinline__ void arrive() {
    asm volatile("barrier.cluster.arrive.release;" ::: "memory");
}

// Arrives without waiting for this thread's earlier writes: enough to say "I no longer need your shared memory".
__device__ __forceinline__ void arrive_relaxed() {
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void wait() {
    asm volatile("barrier.cluster.wait.acquire;" ::: "memory");
}

__device__ __forceinline__ void sync() {
    arrive();
    wait();
}

// The same shared variable in block `rank`, which must have started and must not exit while the result is in use.
template <typename T>
__device__ __forceinline__ T *map(T *variable, unsigned rank) {
    T *mapped;
    asm("mapa.u64 %0, %1, %2;" : "=l"(mapped) : "l"(variable), "r"(rank));
    return mapped;
}

__device__ __forceinline__ shared_address_t map_address(shared_address_t address, unsigned rank) {
    shared_address_t mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
    return mapped;
}

} // namespace cluster
} // namespace hopper
} // namespace kat
