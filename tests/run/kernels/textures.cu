// Each reads one past the end too, where a fetch gives 0 and a sample the edge.

__global__ void sample(cudaTextureObject_t t, float *y) {
    y[threadIdx.x] = tex1D<float>(t, threadIdx.x + 0.5f);
}

__global__ void fetch(cudaTextureObject_t t, float *y) {
    y[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x);
}

__global__ void both(cudaTextureObject_t t, cudaTextureObject_t u, float *y) {
    y[threadIdx.x] = tex1D<float>(t, threadIdx.x + 0.5f) + tex1Dfetch<float>(u, threadIdx.x);
}

__global__ void plane(cudaTextureObject_t t, float *y) {
    y[threadIdx.x] = tex2D<float>(t, threadIdx.x + 0.5f, 1.5f);
}
