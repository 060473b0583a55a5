/* Barriers that count bytes as well as threads, and the copies that report to them. */
#include "check.cuh"

static __device__ unsigned in_shared(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

static __device__ bool has_ended(unsigned barrier, unsigned phase) {
    unsigned ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(ended)
                 : "r"(barrier), "r"(phase % 2)
                 : "memory");
    return ended;
}

KERNEL(a_phase_waits_for_its_bytes, 1, 1, 1, 1) {
    __shared__ unsigned long long word;
    unsigned barrier = in_shared(&word);
    asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(barrier) : "memory");

    /* Bytes may come before they are expected. */
    asm volatile("mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%0], 16;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], 1000000;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive_drop.expect_tx.shared.b64 _, [%0], 48;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.complete_tx.shared.b64 [%0], 1000000;" ::"r"(barrier) : "memory");
    CHECK(!has_ended(barrier, 0));

    asm volatile("mbarrier.complete_tx.shared.b64 [%0], 32;" ::"r"(barrier) : "memory");
    CHECK(has_ended(barrier, 0) && !has_ended(barrier, 1));

    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
    CHECK(has_ended(barrier, 1));
}

KERNEL(the_last_thread_fetches_tiles_for_all, 1, 64, 1, 1) {
    __shared__ unsigned long long word;
    __shared__ __align__(16) unsigned tile[64];
    unsigned barrier = in_shared(&word);
    for (unsigned i = t; i < 3 * 64; i += 64)
        scratch[i] = 7 * i;
    if (t == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");

#pragma unroll 1
    for (unsigned phase = 0; phase < 3; phase++) {
        __syncthreads();
        if (t == 63) {
            asm volatile("mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [%0], 256;" ::"r"(barrier)
                         : "memory");
            asm volatile(
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" ::"r"(
                    in_shared(tile)),
                "l"(scratch + 64 * phase), "r"(barrier)
                : "memory");
        }

        while (!has_ended(barrier, phase)) {
        }
        CHECK(tile[t] == 7 * (64 * phase + t));
    }

    if (t == 5) {
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(scratch), "r"(in_shared(tile))
                     : "memory");
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
    __syncthreads();
    CHECK(scratch[t] == 7 * (t < 32 ? 128 + t : t));
}
