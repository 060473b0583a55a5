/* Kernels that count on how threads take turns, which Oclgrind would call races. */
#include "check.cuh"

KERNEL(volatile_warp_in_lockstep, 2, 64, 1, 1) {
    __shared__ volatile unsigned sums[64];
    sums[t] = t;
    __syncthreads();

    if (t < 32)
        for (int distance = 32; distance; distance /= 2)
            sums[t] += sums[t + distance];
    __syncthreads();
    CHECK(sums[0] == 63 * 32);
}

KERNEL(warps_wait_for_each_other, 1, 96, 1, 1) {
    __shared__ volatile unsigned turn, total;
    __shared__ unsigned lock;
    if (t == 0)
        turn = 2, total = lock = 0;
    __syncthreads();

    if (t % 32 == 0) {
        while (turn != t / 32)
            ;
        scratch[t / 32] = ++scratch[3];
        __threadfence();
        turn = t / 32 - 1;
    }

    while (atomicCAS(&lock, 0, 1))
        ;
    total = total + t;
    __threadfence_block();
    atomicExch(&lock, 0);

    __syncthreads();
    CHECK(total == 95 * 48 && scratch[0] == 3 && scratch[2] == 1);
}

KERNEL(shuffles_that_meet_across_branches, 1, 32, 1, 1) {
    unsigned other;
    if (t < 16) {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 16, 31, -1; // low" : "=r"(other) : "r"(t + 100));
    } else {
        asm volatile("shfl.sync.bfly.b32 %0, %1, 16, 31, -1; // high" : "=r"(other) : "r"(t + 200));
    }
    CHECK(other == (t ^ 16) + (t < 16 ? 200 : 100));

    if (t >= 20)
        return;
    CHECK(__activemask() == 0xfffff);
}

KERNEL(allocates_on_the_device, 4, 32, 1, 1) {
    for (unsigned round = 1; round < 4; round++) {
        unsigned count = t * round + 1, *volatile block = (unsigned *)malloc(4 * count);
        CHECK(block && (size_t)block % 16 == 0);
        for (unsigned i = 0; i < count; i++)
            block[i] = t + blockIdx.x;
        __syncthreads();
        CHECK(block[0] == t + blockIdx.x && block[count - 1] == t + blockIdx.x);
        free(block);
    }

    void *volatile too_large = malloc(9 << 20);
    CHECK(!too_large);
}

KERNEL(a_warp_updates_one_place, 1, 32, 1, 1) {
    for (unsigned round = 0; round < gridDim.x + 2; round++) {
        scratch[0] = 3 * scratch[0] + 1;
        scratch[1 + t] += scratch[0];
    }
    CHECK(scratch[0] == 13 && scratch[1 + t] == 18);
}

KERNEL(one_warp_feeds_another, 1, 96, 1, 1) {
    __shared__ unsigned parcel[32];
    for (unsigned round = 0; t < 64 && round < 3; round++) {
        if (t >= 32) {
            parcel[t - 32] = t + 100 * round;
            asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            CHECK(((volatile unsigned *)parcel)[31 - t] == 63 - t + 100 * round);
            scratch[0] = round;
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }

    __syncthreads();
    CHECK(scratch[0] == 2);
}

KERNEL(uses_all_shared_memory, 1, 32, 1, 1, 48 << 10) {
    extern __shared__ unsigned all[];
    all[12287 - t] = t;
    __syncthreads();
    CHECK(all[12256 + t] == 31 - t);
}
