/* Built with and without -D__NVCC__, the output means what this file does. */
#include "common.cuh"

#if defined(__NVCC__) || CUDART_VERSION >= 12000
#define IS_NVCC
#endif

#ifdef IS_NVCC
#define GAIN 3
#define PEEK(array) print_digest("peek", array, n)
typedef int Weight;
#else
#define GAIN 2
#define PEEK(array)
typedef float Weight;
#endif

constexpr int twice_the_gain = 2 * GAIN;

#ifdef __NVCC__
#include "only_nvcc.cuh"
#endif
#ifndef OFFSET
#define OFFSET 1
#endif

#define KERNEL(name, value)                                                                                            \
    __global__ void name(float *a, int n) {                                                                            \
        if (THREAD < n)                                                                                                \
            a[THREAD] += value;                                                                                        \
    }

/* report: [compiler-macro]: by_macro
 * report: [compiler-macro]: by_constant
 * report: [compiler-macro]: by_type
 * report: [compiler-macro]: by_header */
KERNEL(by_macro, GAIN)
KERNEL(by_constant, twice_the_gain)
KERNEL(by_type, (Weight)1.5)
KERNEL(by_header, OFFSET)

/* report: [compiler-macro]: by_branch */
__global__ void by_branch(float *a, int n) {
#ifdef __NVCC__
    if (THREAD < n)
        a[THREAD] *= 0.5f;
#endif
}

/* A pragma changes no result. report: : unrolled, smooth */
__global__ void unrolled(float *out, const float *in, int n) {
    float sum = 0;
#ifdef __NVCC__
#pragma unroll
#endif
    for (int k = 0; k < 3; k++)
        sum += k;
    if (THREAD < n)
        out[THREAD] = in[THREAD] + sum;
}

/* report: [compiler-macro]: by_instance */
template <int factor>
__global__ void by_instance(float *a, int n) {
    if (THREAD < n)
        a[THREAD] *= factor;
}

template <int factor>
static void scale_twice(float *a, int n) {
    by_instance<factor><<<LINE(n)>>>(a, n);
    by_instance<factor><<<LINE(n)>>>(a, n);
}

int main(int argc, char **argv) {
    const int n = argc > 1 ? atoi(argv[1]) : 1 << 24;
    float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c = new_field(n, 3, 0, 1);
    float *d = new_field(n, 4, 0, 1), *e = new_field(n, 5, 0, 1);
    by_macro<<<LINE(n)>>>(a, n);
    by_constant<<<LINE(n)>>>(a, n);
    by_type<<<LINE(n)>>>(a, n);
    by_header<<<LINE(n)>>>(a, n);
    by_branch<<<LINE(n)>>>(a, n);
    scale_twice<twice_the_gain>(a, n);
    print_digest("kernels", a, n);

    unrolled<<<LINE(n)>>>(c, a, n);
    smooth<<<LINE(n)>>>(b, c, n);
#ifdef __NVCC__
    print_digest("read only here", c, n);
#endif

    twice<<<LINE(n)>>>(d, b, n);
    PEEK(d);
    smooth<<<LINE(n)>>>(a, d, n);
    print_digest("macro", a, n);

    twice<<<LINE(n)>>>(e, a, n);
#ifdef __NVCC__
    twice<<<LINE(n)>>>(e, b, n);
#endif
    twice<<<LINE(n)>>>(a, e, n);
    print_digest("launch", a, n);

    /* Only the macro's other definition reads this array. */
    float *f = new_field(n, 6, 0, 1);
    twice<<<LINE(n)>>>(f, a, n);
    twice<<<LINE(n)>>>(b, f, n);
    print_digest("before the macro", b, n);
    PEEK(f);
}
