#pragma once

#include "../../../examples/fuse/harness.cuh"

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define LINE(n) ((n) + 63) / 64, 64

static __global__ void twice(float *out, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = 2 * in[i];
}

static __global__ void smooth(float *out, const float *in, int n) {
    int i = THREAD;
    if (i > 0 && i < n - 1)
        out[i] = 0.25f * (in[i - 1] + in[i + 1]);
}
