// The tensor memory accelerator (sm_90): one thread starts the copy of a whole tile, and the copy engine does the rest.
//
// Loads report their bytes to an mbarrier. Stores are gathered in groups, for which the issuing thread waits.
#pragma once

#include "mbarrier.cuh"

namespace kat {
namespace hopper {

// The 128 bytes of a CUtensorMap. Pass it as a `const __grid_constant__` parameter; tensor_map.hpp fills one in.
struct alignas(128) tensor_map {
    unsigned long long opaque[16];
};

namespace tma {

// Plain runs of bytes need no map. Both addresses and the size are multiples of 16.
__device__ __forceinline__ void load_bytes(shared_address_t to, const void *from, unsigned bytes, mbarrier &barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier.address())
                 : "memory");
}

// Multicast: one read fills the same address, and signals the same barrier, in each block whose bit is set in `ranks`.
__device__ __forceinline__ void multicast_bytes(shared_address_t to, const void *from, unsigned bytes,
                                                mbarrier &barrier, unsigned short ranks) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier.address()), "h"(ranks)
                 : "memory");
}

__device__ __forceinline__ void store_bytes(void *to, shared_address_t from, unsigned bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(from), "r"(bytes)
                 : "memory");
}

// Loads the box that starts at (column, row) of a matrix. What lies outside the matrix arrives as zeros, and counts.
__device__ __forceinline__ void load_box(shared_address_t to, const tensor_map &map, int column, int row,
                                         mbarrier &barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(barrier.address())
                 : "memory");
}

__device__ __forceinline__ void multicast_box(shared_address_t to, const tensor_map &map, int column, int row,
                                              mbarrier &barrier, unsigned short ranks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(barrier.address()), "h"(ranks)
                 : "memory");
}

// Stores a box, leaving out what lies outside the matrix.
__device__ __forceinline__ void store_box(const tensor_map &map, int column, int row, shared_address_t from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map), "r"(column),
                 "r"(row), "r"(from)
                 : "memory");
}

// How long L2 should keep what a load brings in. Data that is read once should be the first to go.
struct cache_policy {
    unsigned long long bits;

    __device__ __forceinline__ explicit cache_policy(bool evict_first) {
        if (evict_first)
            asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(bits));
        else
            asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(bits));
    }
};

// The same three for a map of several matrices.
__device__ __forceinline__ void load_box(shared_address_t to, const tensor_map &map, int column, int row, int matrix,
                                         mbarrier &barrier, cache_policy policy) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(matrix), "r"(barrier.address()), "l"(policy.bits)
                 : "memory");
}

__device__ __forceinline__ void multicast_box(shared_address_t to, const tensor_map &map, int column, int row,
                                              int matrix, mbarrier &barrier, unsigned short ranks) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                 "l"(&map), "r"(column), "r"(row), "r"(matrix), "r"(barrier.address()), "h"(ranks)
                 : "memory");
}

__device__ __forceinline__ void store_box(const tensor_map &map, int column, int row, int matrix,
                                          shared_address_t from) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(&map),
                 "r"(column), "r"(row), "r"(matrix), "r"(from)
                 : "memory");
}

// Closes the group of the stores that this thread has issued since its last commit.
__device__ __forceinline__ void commit_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the latest `Pending` groups have been read out of shared memory, which may then be reused.
template <int Pending = 0>
__device__ __forceinline__ void wait_stores_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Waits until all but the latest `Pending` groups have been written.
template <int Pending = 0>
__device__ __forceinline__ void wait_stores() {
    asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}

// Fetches a map ahead of its first use.
__device__ __forceinline__ void prefetch(const tensor_map &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

} // namespace tma

// Each thread that wrote shared memory with ordinary stores calls this before the barrier after which TMA or wgmma
// reads it.
__device__ __forceinline__ void fence_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

} // namespace hopper
} // namespace kat
