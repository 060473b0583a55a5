// The shared-memory barrier that counts both threads and bytes (sm_90).
//
// A phase ends once the set number of arrivals and all announced bytes have come; the barrier then rearms itself.
// Waiters name a phase by its parity. A new barrier is in phase 0 and lets a wait for parity 1 pass at once.
//
// Define KAT_MBARRIER_TIMEOUT_CYCLES while developing a kernel: a longer wait then traps instead of hanging the GPU.
#pragma once

#include "cluster.cuh"

namespace kat {
namespace hopper {

// Must live in shared memory.
class mbarrier {
  public:
    // Called by one thread. Follow with fence_mbarrier_init() and a block or cluster barrier.
    __device__ __forceinline__ void init(unsigned arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
    }

    __device__ __forceinline__ void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
    }

    // Arrives at this barrier's twin in block `rank` of the cluster. It hands a buffer back; it does not publish
    // writes.
    __device__ __forceinline__ void arrive_at(unsigned rank) {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(cluster::map_address(address(), rank))
                     : "memory");
    }

    // Arrives, and keeps the phase open until copies have delivered `bytes` more.
    __device__ __forceinline__ void arrive_expecting(unsigned bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
    }

    // Whether the phase of this parity has ended. The hardware may suspend the thread for a while before it says no.
    __device__ __forceinline__ bool try_wait(unsigned parity) {
        unsigned ended;
        asm volatile("{\n"
                     ".reg .pred ended;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                     "selp.u32 %0, 1, 0, ended;\n"
                     "}"
                     : "=r"(ended)
                     : "r"(address()), "r"(parity)
                     : "memory");
        return ended != 0;
    }

    __device__ __forceinline__ void wait(unsigned parity) {
#ifdef KAT_MBARRIER_TIMEOUT_CYCLES
        const long long start = clock64();
        while (!try_wait(parity))
            if (clock64() - start > (KAT_MBARRIER_TIMEOUT_CYCLES))
                __trap();
#else
        wait_without_deadline(parity);
#endif
    }

    // For a thread whose hang another thread's deadline would catch. Code that can trap makes poor use of the registers
    // that setmaxnreg adds, and spills.
    __device__ __forceinline__ void wait_without_deadline(unsigned parity) {
        while (!try_wait(parity)) {
        }
    }

    __device__ __forceinline__ shared_address_t address() const {
        return shared_address(&state);
    }

  private:
    unsigned long long state;
};

// Writes 16 bytes to the shared memory of block `rank`, and reports them to the twin of `barrier` there. Whoever has
// waited for that barrier sees them, with no fence.
__device__ __forceinline__ void send_to_block(unsigned rank, shared_address_t to, float4 four, mbarrier &barrier) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
            cluster::map_address(to, rank)),
        "f"(four.x), "f"(four.y), "f"(four.z), "f"(four.w), "r"(cluster::map_address(barrier.address(), rank))
        : "memory");
}

// Makes this thread's init() calls visible to the copy engine and to the other blocks of the cluster.
__device__ __forceinline__ void fence_mbarrier_init() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

} // namespace hopper
} // namespace kat
