#include <cassert>

__constant__ int bias;

__global__ void add(int *out, const int *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i] + n + bias;
}

__global__ void far_shared(int *out, int last) {
    extern __shared__ int tile[];
    tile[last - threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[last - 31 + threadIdx.x];
}

/* Takes a while, by steps that no compiler can skip. */
__global__ void churn(unsigned *out, int rounds) {
    unsigned value = out[0];
    for (int i = 0; i < rounds; i++)
        value = (value ^ value >> 7) * 69069 + 1;
    out[0] = value;
}

__global__ void fetch(float *out, cudaTextureObject_t line, cudaTextureObject_t plane, cudaSurfaceObject_t surface) {
    out[0] = tex1Dfetch<float>(line, 5);
    out[1] = tex2D<float>(plane, 2.0f, 1.5f);
    surf2Dwrite(-1.0f, surface, 2 * sizeof(float), 1);
}

#if __CUDA_ARCH__ >= 900
__global__ void cluster_rank(int *out) {
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(out[blockIdx.x]));
}

struct alignas(64) TensorMap {
    char bytes[128];
};

__global__ void load_tile(float *out, const __grid_constant__ TensorMap map) {
    __shared__ alignas(128) float tile[8];
    __shared__ unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(tile), flag = __cvta_generic_to_shared(&barrier), done = 0;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(flag));
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;" ::"r"(flag));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {4, 1}], [%2];"
                 :
                 : "r"(to), "l"(&map), "r"(flag)
                 : "memory");
    for (int tries = 0; tries < 1000 && !done; tries++)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(flag)
                     : "memory");
    for (int i = 0; i < 8; i++)
        out[i] = tile[i];
}
#endif

__global__ void insist(int n) {
    assert(n > 0);
}
