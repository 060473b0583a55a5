// Kernels whose counts can be worked out by hand.

__global__ void strided(int stride, int shift, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * stride + shift];
}

__global__ void banks(int stride, float *out) {
    __shared__ float words[2048];
    for (int i = threadIdx.x; i < 2048; i += blockDim.x)
        words[i] = i;
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = words[threadIdx.x * stride];
}

__global__ void gather(const int *index, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[index[i]];
}

__global__ void make_index(int stride, int *index) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    index[i] = i * stride;
}

// The index passes through a shuffle, shared memory, a float, global memory and a call. It comes out as 8 * (63 -
// thread).
__device__ __noinline__ int doubled(int x) {
    return x < 0 ? doubled(-x) + 1 : 2 * x;
}

__global__ void roundabout(float four, int *scratch, const float *in, float *out) {
    __shared__ int passed[64];
    passed[threadIdx.x] = __shfl_xor_sync(~0u, (int)threadIdx.x, 31);
    __syncthreads();
    scratch[threadIdx.x] = (int)(passed[threadIdx.x ^ 32] * four);
    __syncthreads();
    out[threadIdx.x] = in[doubled(scratch[threadIdx.x ^ 1])];
}

// Lane i loops i times, and all lanes store together afterwards.
__global__ void triangle(const float *in, float *out) {
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < threadIdx.x; k++)
        sum += in[k];
    out[threadIdx.x] = sum;
}

__constant__ int chosen_stride[1];

__global__ void by_constant(const float *in, float *out) {
    out[threadIdx.x] = in[threadIdx.x * chosen_stride[0]];
}

__constant__ float table[1024];

__global__ void look_up(const int *index, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[index[i]];
}

// Each block waits for the one before it.
__global__ void relay(volatile int *flags) {
    while (blockIdx.x && !flags[blockIdx.x - 1])
        continue;
    flags[blockIdx.x] = 1;
}

__global__ void one_does_all(int n, int chosen, const float *in, float *out) {
    if (blockIdx.x * blockDim.x + threadIdx.x != chosen)
        return;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[k];
    *out = sum;
}

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}

__global__ void square(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] * in[i];
}

__global__ void smooth(int n, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[max(i - 1, 0)] + in[i] + in[min(i + 1, n - 1)];
}

__global__ void mix_all(int n, const float *in, float *out) {
    float sum = 0;
    for (int k = 0; k < n; k += 8)
        sum += in[k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// Two causes at once.
__global__ void both(int n, const float *in, float *out) {
    __shared__ float tile[32][32];
    int x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = in[(blockIdx.x * 32 + x) * n + blockIdx.y * 32 + y]; // the strided load <script>alert("&")</script>
    __syncthreads();
    out[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = tile[x][y]; // the conflicting load
}
