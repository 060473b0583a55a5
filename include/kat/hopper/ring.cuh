// The barriers of a ring of shared-memory stages that one thread fills by TMA and other warps drain (sm_90).
//
// Each stage has a `full` barrier, which the copies complete, and an `empty` one, at which the consumers arrive. With
// multicast a producer writes into every block of its cluster, so a stage is empty only once all of them are done.
#pragma once

#include "mbarrier.cuh"

namespace kat {
namespace hopper {

// Must live in shared memory. The stages' data lies wherever the caller puts it. A cluster may hold several groups of
// `ClusterBlocks` neighbours, each with a ring of its own.
template <int Stages, int ClusterBlocks = 1>
class ring {
  public:
    // A place in the ring. The producer and each consumer thread keep their own.
    struct position {
        unsigned stage = 0, parity = 0;

        __device__ __forceinline__ void advance() {
            if (++stage == Stages) {
                stage = 0;
                parity ^= 1;
            }
        }
    };

    // Called by one thread, before a block or cluster barrier. In each block, `producers` threads will acquire or
    // publish each stage, and `consumers` groups will release it.
    __device__ __forceinline__ void init(unsigned consumers, unsigned producers = 1) {
        for (int stage = 0; stage < Stages; stage++) {
            full[stage].init(producers);
            empty[stage].init(consumers * ClusterBlocks);
        }
        fence_mbarrier_init();
    }

    // Producer: waits until the stage is free, and returns the barrier on which `bytes` must now arrive.
    __device__ __forceinline__ mbarrier &acquire(position at, unsigned bytes) {
        reserve(at);
        return announce(at, bytes);
    }

    // The two halves of acquire(), for a whole warp that waits and one of its threads that loads.
    __device__ __forceinline__ void reserve(position at) { empty[at.stage].wait(at.parity ^ 1); }
    __device__ __forceinline__ mbarrier &announce(position at, unsigned bytes) {
        full[at.stage].arrive_expecting(bytes);
        return full[at.stage];
    }

    // A producer that fills the stage with ordinary stores calls these two instead. One thread publishes, after a
    // barrier among those that wrote.
    __device__ __forceinline__ void wait_until_free(position at) {
        empty[at.stage].wait_without_deadline(at.parity ^ 1);
    }
    __device__ __forceinline__ void publish(position at) { full[at.stage].arrive(); }

    // Consumer: waits until the stage holds its data. If it never does, the producer waits too, in acquire() or
    // drain(), so KAT_MBARRIER_TIMEOUT_CYCLES covers the whole ring.
    __device__ __forceinline__ void wait(position at) { full[at.stage].wait_without_deadline(at.parity); }

    // Consumer: hands the stage back. Threads 0 to ClusterBlocks - 1 of the group must call it; the others may.
    __device__ __forceinline__ void release(position at, unsigned thread_in_group) {
        if (thread_in_group >= ClusterBlocks)
            return;
        if (ClusterBlocks == 1)
            empty[at.stage].arrive();
        else
            empty[at.stage].arrive_at(cluster::block_rank() / ClusterBlocks * ClusterBlocks + thread_in_group);
    }

    // Producer, last of all: waits for every release, so that no block signals one that has exited.
    __device__ __forceinline__ void drain(position at) {
        for (int stage = 0; stage < Stages; stage++, at.advance())
            empty[at.stage].wait(at.parity ^ 1);
    }

  private:
    mbarrier full[Stages], empty[Stages];
};

} // namespace hopper
} // namespace kat
