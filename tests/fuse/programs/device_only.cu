/* What the emulator lacks. report: fused_1: hinted, reverse_blocks */
#include <cuda_fp16.h>

#include "common.cuh"

/* report: never stored: between */
__global__ void hinted(float *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        __stcs(out + i, __ldcs(&in[i]) + 1);
}

__global__ void reverse_blocks(float *out, const float *in, int n) {
    extern __shared__ float line[];
    int i = THREAD;
    line[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
    if (i < n)
        out[i] = line[blockDim.x - 1 - threadIdx.x];
}

/* report: never stored: halves */
__global__ void narrow(half *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = (half)in[i];
}

__global__ void widen(float *out, const half *in, int n) {
    int i = THREAD;
    if (i > 0 && i < n)
        out[i] = (float)in[i] + __half2float(in[i - 1] * in[i]);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1 << 24;
    float *in = new_field(n, 1, 0, 1), *between = new_field(n, 2, 0, 1), *out = new_field(n, 3, 0, 1);
    hinted<<<LINE(n)>>>(between, in, n);
    reverse_blocks<<<LINE(n), 64 * sizeof(float)>>>(out, between, n);
    print_digest("reversed", out, n);

    half *halves = (half *)new_field(n, 4, 0, 1);
    narrow<<<LINE(n)>>>(halves, in, n);
    widen<<<LINE(n)>>>(out, halves, n);
    print_digest("halves", out, n);
}
