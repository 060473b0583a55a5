// In place of ATen's strided SiLU in decode.py, whose input is the first half of each row.
#include <cuda_bf16.h>

#ifndef PER_THREAD
#define PER_THREAD 2
#endif
constexpr int HIDDEN = 1408, COUNT = 16 * HIDDEN;

struct alignas(2 * PER_THREAD) Pack {
    __nv_bfloat16 values[PER_THREAD];
};

__global__ void silu(__nv_bfloat16 *out0, const __nv_bfloat16 *in0) {
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * PER_THREAD;
    if (i >= COUNT)
        return;

    Pack pack = *(const Pack *)(in0 + i / HIDDEN * 2 * HIDDEN + i % HIDDEN);
    for (auto &value : pack.values)
        value = (float)value / (1 + expf(-(float)value));
    *(Pack *)(out0 + i) = pack;
}
