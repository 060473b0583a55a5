/* These must also be clean under Oclgrind. */
#include "check.cuh"

KERNEL(transposes_in_shared_memory, 2, 8, 4, 2) {
    __shared__ float tile[8][9];
    for (unsigned round = 0; round < gridDim.x + 1; round++) {
        tile[t / 8][t % 8] = t + 100 * round + blockIdx.x;
        __syncthreads();
        CHECK(tile[t % 8][t / 8] == t % 8 * 8 + t / 8 + 100 * round + blockIdx.x);
        __syncthreads();
    }

    CHECK(__syncthreads_count(t % 3 == 0) == 22);
    CHECK(!__syncthreads_and(t != 5) && __syncthreads_or(t == 5) && __syncthreads_and(1));
}

KERNEL(barriers_after_some_return, 2, 96, 1, 1, 96 * 4) {
    extern __shared__ unsigned dynamic[];
    __shared__ unsigned char fixed[3];
    if (t >= 64)
        return;

    if (t < 3)
        fixed[t] = t + 1;
    dynamic[t] = t;

    for (unsigned stride = blockDim.x / 3; stride; stride /= 2) {
        __syncthreads();
        if (t < stride)
            dynamic[t] += dynamic[t + stride];
    }

    __syncthreads();
    CHECK(dynamic[0] == 63 * 32 && fixed[2] == 3);
}

/* PoCL 7.1 never returned from such a kernel while its loops stood in the kernel's own function. */
KERNEL(scans_segments, 2, 128, 1, 1, 128 * 5) {
    extern __shared__ int sums[];
    char *starts = (char *)(sums + blockDim.x);
    sums[t] = 1;
    starts[t] = t % 37 == 0;

    for (unsigned distance = 1; distance < blockDim.x; distance *= 2) {
        __syncthreads();
        int earlier = t >= distance ? sums[t - distance] : 0;
        char has_started = t >= distance ? starts[t - distance] : 0;
        __syncthreads();
        if (!starts[t]) {
            sums[t] += earlier;
            starts[t] = has_started;
        }
    }
    CHECK(sums[t] == t % 37 + 1);
}

KERNEL(shuffles_together, 2, 32, 2, 1) {
    unsigned lane = t % 32, sum = t;
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_xor_sync(FULL, sum, distance);
    CHECK(sum == (t - lane) * 32 + 496);

    CHECK(__shfl_down_sync(FULL, t, 3, 8) == (lane % 8 < 5 ? t + 3 : t));
    CHECK(__shfl_up_sync(FULL, t, 2, 16) == (lane % 16 >= 2 ? t - 2 : t));
    CHECK(__shfl_sync(FULL, (double)t, 31 - lane) == t - lane + 31 - lane);
    CHECK(__shfl_sync(FULL, t, 5, 4) == t / 4 * 4 + 1);

    CHECK(__ballot_sync(FULL, lane % 2) == 0xaaaaaaaa);
    CHECK(__match_any_sync(FULL, (unsigned long long)(lane / 8) << 40) == 0xffU << lane / 8 * 8);
    CHECK(__activemask() == FULL);
}

KERNEL(warps_that_diverge, 1, 80, 1, 1) {
    unsigned lane = t % 32, present = t < 64 ? FULL : 0xffff;
    unsigned odd = __ballot_sync(present, lane % 2);
    CHECK(odd == (0xaaaaaaaa & present));

    if (lane % 2) {
        CHECK(__shfl_xor_sync(odd, t, 2) == (t ^ 2));
        CHECK(__all_sync(odd, lane % 2) && !__any_sync(odd, lane == 0) && __uni_sync(odd, t / 32));
    } else {
        CHECK(__shfl_sync(present & ~odd, t * 3, 4) == (t - lane + 4) * 3);
    }

    unsigned seen = 0;
    for (unsigned round = 0, mask = present; round <= lane % 4; round++) {
        seen += __popc(mask);
        mask = __ballot_sync(mask, round < lane % 4);
    }
    const unsigned quarter = __popc(present) / 4, k = lane % 4;
    CHECK(seen == quarter * (4 * (k + 1) - k * (k + 1) / 2));

    if (t / 32 == 1)
        CHECK(__reduce_add_sync(FULL, lane) == 496);
}

__device__ unsigned table[4] = {10, 20, 30, 40};
__device__ unsigned third = 30, *pointer_to_third = &third;
__constant__ short offsets[3] = {-1, -2, 7};

struct Holder {
    unsigned *pointer;
    char tag;
};

static __device__ __noinline__ Holder bump(Holder holder, unsigned amount) {
    *holder.pointer += amount;
    return {holder.pointer, (char)(holder.tag + 1)};
}

KERNEL(generic_pointers, 1, 48, 1, 1) {
    __shared__ unsigned shared[48];
    __shared__ unsigned *stored[48];
    unsigned local[5] = {};
    shared[t] = 0;
    stored[t] = t % 3 == 0 ? &scratch[t] : t % 3 == 1 ? &shared[t] : &local[t % 5];
    __syncthreads();

    CHECK(bump({stored[t], 'a'}, t + 1).tag == 'b');
    CHECK(scratch[t] == (t % 3 == 0) * (t + 1) && shared[t] == (t % 3 == 1) * (t + 1));
    CHECK(local[t % 5] == (t % 3 == 2) * (t + 1));

    CHECK(!!__isShared(stored[t]) == (t % 3 == 1));
    CHECK(table[t % 4] == 10 + t % 4 * 10 && *pointer_to_third == 30 &&
          offsets[t % 3] == (t % 3 == 2 ? 7 : -1 - (int)(t % 3)));
}

static __device__ __noinline__ unsigned fibonacci(unsigned n, const unsigned *one) {
    unsigned mine = *one;
    return n < 2 ? n * mine : fibonacci(n - 1, &mine) + fibonacci(n - 2, one);
}

struct Shape {
    __device__ virtual unsigned area() const = 0;
};
struct Square : Shape {
    unsigned side;
    __device__ unsigned area() const override { return side * side; }
};
struct Pair : Shape {
    const Shape *first;
    __device__ unsigned area() const override { return 2 * first->area(); }
};

KERNEL(recursion_and_virtual_calls, 1, 12, 1, 1) {
    const unsigned expected[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89}, one = gridDim.x;
    CHECK(fibonacci(t, &one) == expected[t]);

    Square square;
    Pair pair;
    square.side = t;
    pair.first = &square;
    const Shape *volatile shape = t % 2 ? (Shape *)&pair : &square;
    CHECK(shape->area() == t * t * (1 + t % 2));
}

KERNEL(atomics_of_every_width, 1, 64, 1, 1) {
    __shared__ unsigned long long shared[8];
    if (t < 8)
        shared[t] = 0;
    __syncthreads();

    for (int space = 0; space < 2; space++) {
        unsigned *words = space ? (unsigned *)shared : scratch;
        atomicAdd((float *)&words[0], 0.5F);
        atomicMin((int *)&words[1], 20 - (int)t);
        atomicAdd((double *)&words[2], 0.25);
        atomicMax((unsigned long long *)&words[4], (unsigned long long)t << 33);
        atomicInc(&words[6], 9);
        atomicDec(&words[7], 9);
        atomicCAS((unsigned short *)&words[8] + t % 2, 0, 0x1230 + t % 2);
        atomicXor(&words[9], 1U << t % 31);

        __syncthreads();
        CHECK(*(float *)&words[0] == 32 && (int)words[1] == -43 && *(double *)&words[2] == 16 && words[5] == 126);
        CHECK(words[6] == 4 && words[7] == 6 && words[8] == 0x12311230 && words[9] == 3);
    }
}

KERNEL(shifts_that_clang_gets_wrong, 1, 4, 1, 1) {
    int three = 3 + scratch[t];
    long long *volatile products = (long long *)scratch + 8 + 2 * t;
    products[0] = (long long)three << 31, products[1] = three * -2147483648LL;
    CHECK(products[0] == 0x180000000 && products[1] == -0x180000000);

    unsigned long long x = 0x8000000000000001 + scratch[t];
    unsigned count = 65 + 64 * t;
    CHECK((x << (count & 63) | x >> (-count & 63)) == 3 && (x >> (count & 63) | x << (-count & 63)) == 3ULL << 62);

    products[0] = (long long)x < 0 ? 7 : 0, products[1] = (long long)x >> 60 & 0xFF;
    CHECK(products[0] == 7 && products[1] == 0xF8);
}

KERNEL(copies_asynchronously, 1, 20, 1, 1) {
    __shared__ uint4 tile[20];
    ((uint4 *)scratch)[t] = {t, ~0U, ~0U, ~0U};
    __syncthreads();

    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.commit_group; cp.async.wait_group 0;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(&tile[t])),
                 "l"(scratch + 4 * (19 - t)), "r"(t % 2 * 6)
                 : "memory");
    CHECK(tile[t].x == t % 2 * (19 - t) && tile[t].y == t % 2 * 0xffff && tile[t].w == 0);
}

KERNEL(floats_wrap_into_narrow_integers, 1, 1, 1, 1) {
    float one = gridDim.x;
    unsigned char low = 300 * one, high = 2 * one, negative = -3 * one;
    signed char wrapped = 200 * one;
    short wide = 40000.5 * one;
    CHECK((low | high << 8) == (44 | 2 << 8) && negative == 0 && wrapped == -56 && wide == -25536);
}
