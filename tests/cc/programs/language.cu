/* C++ that nvcc accepts and clang alone does not. */
#include <float.h>
#include <memory>

#include "check.h"

template <class T>
struct Box {
    T value;
    __host__ __device__ T twice() const;
    __device__ T thrice() const;
    T negated() const;
};

template <class T>
T Box<T>::twice() const {
    return 2 * value;
}

template <class T>
T Box<T>::thrice() const {
    return 3 * value;
}

template <class T>
__host__ __device__ T Box<T>::negated() const {
    return -value;
}

int square(int x);
__host__ __device__ int square(int x) {
    return x * x;
}

__global__ void use_redeclared(Box<int> box, int *out) {
#pragma unroll 0
    for (int term : {box.twice(), box.thrice(), box.negated(), square(box.value)})
        *out += term;
}

struct Point {
    float x = 0, y = 0;
};

template <class P>
__global__ void reverse(float *out) {
    __shared__ __align__(16) P points[32], last;
    auto put = [=](float x) { points[threadIdx.x].x = x; };
    put(threadIdx.x);
    if (threadIdx.x == 0)
        last.y = 100;
    __syncthreads();
    out[threadIdx.x] = points[31 - threadIdx.x].x + last.y;
}

__global__ void reserve_for_warp(int *used, int *out) {
    int first; /* set in one lane only */
    if (threadIdx.x % 32 == 0)
        first = atomicAdd(used, 32);
    out[threadIdx.x] = __shfl_sync(~0U, first, 0);
}

__device__ int pair[2] = {10, 20};
__device__ int *second = pair + 1;
__constant__ const char *const inner = (const char *)pair + 4;

__global__ void follow_initial_pointers(int *out) {
    *out = *second-- + *inner;
}

struct Wide {
    __int128 quotient, remainder, from_double;
    unsigned __int128 unsigned_quotient, unsigned_remainder;
    double as_double;
    float as_float;
};

__host__ __device__ Wide compute_wide(__int128 a, __int128 b) {
    return {a / b, a % b, (__int128)(double)b, (unsigned __int128)a / b, (unsigned __int128)a % b, (double)a, (float)b};
}

__global__ void divide_wide(const __int128 *values, Wide *out) {
    out[threadIdx.x] = compute_wide(values[threadIdx.x / 6], values[threadIdx.x % 6]);
}

static void wide_integers() {
    const __int128 big = (__int128)0x7EDCBA9876543210 << 64 | 0x0123456789ABCDEF;
    const __int128 samples[] = {big, -big / 12345, 7, -1000, (__int128)1 << 64, ((__int128)1 << 90) + (1LL << 37) + 1};
    __int128 *values = managed<__int128>(6);
    Wide *out = managed<Wide>(36);
    memcpy(values, samples, sizeof samples);
    divide_wide<<<1, 36>>>(values, out);
    wait_for_kernels();

    for (int i = 0; i < 36; i++) {
        Wide expected = compute_wide(samples[i / 6], samples[i % 6]);
        CHECK(!memcmp(&out[i], &expected, offsetof(Wide, as_float)) && out[i].as_float == expected.as_float);
    }
}

template <class T>
__device__ T largest_of(const T *values, int count) {
    T best = -FLT_MAX;
    for (int i = 0; i < count; i++)
        best = values[i] > best ? values[i] : best;
    return best;
}

__global__ void convert_huge_constants(long long *out, const int *values, int count) {
    out[0] = largest_of(values, count);
    out[1] = (int)INFINITY;
    out[2] = (unsigned)-1e30;
    out[3] = (short)1e10f;
    out[4] = (long long)-HUGE_VAL;
    out[5] = (int)(values[0] * 1.5f) + (int)2.5f;

    /* Only the optimiser learns that these are out of range. */
    float power = 1;
    for (int i = 0; i < 5; i++)
        power *= 1000;
    out[6] = (int)power;
    out[7] = (unsigned char)(count == 2 ? 1 - power : 1.f) + 1;
    out[8] = (long long)__float2int_rn(1e20f) + __float2int_rd(-1e20f) + __double2int_ru(1e300);
}

static void huge_constants() {
    long long *out = managed<long long>(9);
    int *values = managed<int>(2);
    values[0] = -10;
    values[1] = -7;
    convert_huge_constants<<<1, 1>>>(out, values, 2);
    wait_for_kernels();

    CHECK(out[0] == -7 && out[1] == 2147483647 && out[2] == 0 && out[3] == -1);
    CHECK(out[4] == -9223372036854775807LL - 1 && out[5] == -13);
    CHECK(out[6] == 2147483647 && out[7] == 1 && out[8] == 2147483646);
}

int main() {
    int *sum = managed<int>(1);
    float *reversed = managed<float>(32);
    use_redeclared<<<1, 1>>>(Box<int>{5}, sum);
    reverse<Point><<<1, 32>>>(reversed);
    wait_for_kernels();
    CHECK(*sum == 45 && reversed[1] == 130);

    int *places = managed<int>(64);
    reserve_for_warp<<<1, 64>>>(sum, places);
    wait_for_kernels();
    CHECK(*sum == 45 + 64 && places[1] + places[63] == 45 + 77);

    follow_initial_pointers<<<1, 1>>>(sum);
    wait_for_kernels();
    CHECK(*sum == 40);

    std::shared_ptr<void> shared(malloc(4), free);
    std::unique_ptr<void, decltype(&free)> unique(malloc(4), &free);
    wide_integers();
    huge_constants();
    return verdict();
}
