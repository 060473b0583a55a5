/* Each "refused:" comment names the code that the report must give for its line. Nothing here may be fused. */
#include "common.cuh"

void library_call(float *data);
static int n = 1 << 24;
#define FIELDS float *a = new_field(n, 1, 0, 1), *b = new_field(n, 2, 0, 1), *c = new_field(n, 3, 0, 1)

__global__ void scatter(float *out, const float *in, const int *where) {
    out[where[THREAD]] = in[THREAD]; // refused: indirect-write
}

__global__ void total(float *sum, const float *in) {
    atomicAdd(sum, in[THREAD]); // refused: atomic
}

__global__ void normalise(float *out, const float *sum) {
    out[THREAD] = 1 / sum[0];
}

__global__ void noisy(float *out) {
    printf("%f\n", out[THREAD]); // refused: side-effect
}

__global__ void assembled(float *out) {
    asm("mov.f32 %0, 0f3F800000;" : "=f"(out[THREAD])); // refused: construct
}

__global__ void polled(volatile float *out) {
    out[THREAD] = 1; // refused: volatile
}

__device__ float halved(float x, int times) {
    return times ? halved(x / 2, times - 1) : x; // refused: call
}

__global__ void recursive(float *out) {
    out[THREAD] = halved(out[THREAD], 3);
}

__global__ void indirect(float **table) {
    table[0][THREAD] = 1; // refused: pointer
}

__global__ void portable(float *out) { // refused: architecture
#if __CUDA_ARCH__ >= 800
    out[THREAD] = 1;
#endif
}

__global__ void reversed(float *out, const float *in) {
    __shared__ float stage[64];
    stage[threadIdx.x] = in[THREAD];
    __syncthreads();
    out[THREAD] = stage[63 - threadIdx.x];
}

__global__ void neighbours(float *out, const float *in, int n) {
    int i = THREAD;
    if (i + 1 < n)
        out[i] = in[i + 1]; // refused: neighbour
}

__global__ void gather(float *out, const float *in, const int *where) {
    out[THREAD] = in[where[THREAD]];
}

__global__ void sampled(float *out, cudaTextureObject_t texture) {
    out[THREAD] = tex1Dfetch<float>(texture, THREAD + 1);
}

__device__ float fixed[1 << 24];

__global__ void from_fixed(float *out, int n) {
    int i = THREAD;
    if (i > 0 && i < n)
        out[i] = fixed[i - 1]; // refused: no-second-buffer
}

__global__ void to_fixed(const float *in, int n) {
    int i = THREAD;
    if (i < n)
        fixed[i] = in[i];
}

#define LAUNCH(kernel, ...) kernel<<<LINE(n)>>>(__VA_ARGS__)
#define APART cudaSetDevice(0)

static void host_code() {
    FIELDS;
    float first;
    twice<<<LINE(n)>>>(b, a, n);
    cudaMemcpy(&first, b, 4, cudaMemcpyDeviceToHost); // refused: host-read
    twice<<<LINE(n)>>>(c, b, n);
    cudaMemcpy(b, &first, 4, cudaMemcpyHostToDevice); // refused: host-write
    twice<<<LINE(n)>>>(a, b, n);
    library_call(a); // refused: unknown-call
    twice<<<LINE(n)>>>(b, a, n);
    if (first > 0)
        twice<<<LINE(n)>>>(c, b, n); // refused: control-flow
    LAUNCH(twice, a, c, n);          // refused: macro
    twice<<<LINE(n)>>>(b, a, n);
#pragma lathe fuse barrier
    twice<<<LINE(n)>>>(c, b, n); // refused: annotation
#pragma lathe fuse off
    twice<<<LINE(n)>>>(a, c, n); // refused: annotation
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    twice<<<LINE(n)>>>(b, a, n);
    twice<<<LINE(n), 0, stream>>>(c, a, n); // refused: stream
    float *managed;
    cudaMallocManaged(&managed, 4 * n);
    twice<<<LINE(n)>>>(managed, a, n);
    cudaDeviceSynchronize();
    first = managed[0]; // refused: host-access
    twice<<<LINE(n)>>>(b, managed, n);
    APART;
}

static void device_code() {
    FIELDS;
    int *where;
    cudaMalloc(&where, 4 * n);
    scatter<<<LINE(n)>>>(b, a, where);
    twice<<<LINE(n)>>>(c, b, n);
    APART;
    total<<<LINE(n)>>>(b, a);
    normalise<<<LINE(n)>>>(c, b);
    noisy<<<LINE(n)>>>(c);
    assembled<<<LINE(n)>>>(c);
    polled<<<LINE(n)>>>(c);
    recursive<<<LINE(n)>>>(c);
    indirect<<<LINE(n)>>>((float **)where);
    portable<<<LINE(n)>>>(c);
    reversed<<<LINE(n)>>>(b, a);
    neighbours<<<LINE(n)>>>(c, b, n);
    APART;
    from_fixed<<<LINE(n)>>>(b, n);
    to_fixed<<<LINE(n)>>>(b, n);
    APART;
    gather<<<LINE(n)>>>(a + n / 2, a, where); // refused: alias
    twice<<<LINE(n)>>>(c, a + n / 2, n);
    cudaResourceDesc resource = {};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    resource.res.linear.devPtr = b;
    cudaCreateTextureObject(&texture, &resource, &description, NULL);
    twice<<<LINE(n)>>>(b, a, n);
    sampled<<<LINE(n)>>>(c, texture); // refused: texture
}

int main() {
    host_code();
    device_code();
}

/* A macro with two meanings is not written out. */
#undef LAUNCH
#define LAUNCH(kernel)
