/* Device code as real programs have it. Each "report:" comment is a line that the report must have. */
#include "common.cuh"

struct Mesh {
    int width, height;
    float *density;
    __device__ int at(int x, int y) const { return y * width + x; }
};

enum Mode { PLAIN, SQUARED };
__constant__ float weights[3];
__constant__ int pitch;

/* report: fused_1: shade, blur */
template <class T, int Radius>
__global__ void blur(T *__restrict__ out, const T *__restrict__ in, Mesh mesh) {
    const int x = THREAD, y = blockIdx.y;
    if (x < Radius || x >= mesh.width - Radius)
        return;
    T sum = 0;
#pragma unroll
    for (int r = -Radius; r <= Radius; r++)
        sum += weights[r + Radius] * __ldg(&in[mesh.at(x, y)]) + T(r);
    out[x + pitch * y] = sum;
}

__device__ void split(float value, float2 &parts) {
    parts = make_float2(floorf(value), value - floorf(value));
}

__global__ void shade(float *out, Mesh mesh, Mode mode) {
    const unsigned x = THREAD, y = blockIdx.y;
    if (x >= mesh.width)
        return;
    float2 parts;
    split(3 * mesh.density[mesh.at(x, y)], parts);
    float *row = out + y * mesh.width;
    switch (mode) {
    case SQUARED:
        parts.y *= parts.y;
        break;
    default:
        parts.y = -parts.y;
    }
    row[x] = parts.x + parts.y;
}

/* A producer feeds a reduction, which keeps its blocks. report: twice, block_sums */
__global__ void block_sums(float *sums, const float *in, int n) {
    __shared__ float partial[64];
    int i = THREAD;
    partial[threadIdx.x] = i < n ? in[i] : 0;
    for (int stride = 32; stride; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride)
            partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = partial[0];
}

/* Neighbours from a table. report: recomputed at neighbours: tabled */
__global__ void gather(float *out, const float *in, const int *neighbour, int n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i] - in[neighbour[i]];
}

/* Only one half of it belongs with each of its neighbours. report: pair.1 */
__global__ void pair(float *a, const float *a_in, float *b, const float *b_in, int n) {
    int i = THREAD;
    if (i < n) {
        a[i] = a_in[i] + 1;
        b[i] = b_in[i] - 1;
    }
}

__global__ void count(int *histogram, const float *in, int n) {
    int i = THREAD;
    if (i < n)
        atomicAdd(&histogram[(int)in[i] & 3], 1);
}

__global__ void add_count(float *out, const float *in, const int *histogram, int n) {
    int i = THREAD;
    if (i < n)
        out[i] = in[i] + histogram[1];
}

int main(int argc, char **argv) {
    int width = 4096, height = 4096;
    if (argc == 3)
        width = atoi(argv[1]), height = atoi(argv[2]);
    const int n = width * height, blocks = (n + 63) / 64;
    const float host_weights[] = {0.25f, 0.5f, 0.25f};
    cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights);
    cudaMemcpyToSymbol(pitch, &width, sizeof width);
    Mesh mesh = {width, height, new_field(n, 1, 0, 1)};
    float *shaded = new_field(n, 2, 0, 1), *out = new_field(n, 3, 0, 1), *other = new_field(n, 4, 0, 1);
    float *doubled = new_field(n, 5, 0, 1), *tabled = new_field(n, 6, 0, 1), *sums = new_field(blocks, 7, 0, 1);
    float *left = new_field(n, 8, 0, 1), *right = new_field(n, 9, 0, 1);

    shade<<<dim3((width + 63) / 64, height), 64>>>(shaded, mesh, SQUARED);
    blur<float, 1><<<dim3((width + 31) / 32, height), 32>>>(out, shaded, mesh);
    print_digest("blur", out, n);

    twice<<<LINE(n)>>>(doubled, out, n);
    block_sums<<<LINE(n)>>>(sums, doubled, n);
    print_digest("sums", sums, blocks);

    int *table, *histogram, *host = (int *)malloc(n * sizeof(int));
    for (int i = 0; i < n; i++)
        host[i] = (i * 7 + 3) % n;
    cudaMalloc(&table, n * sizeof(int));
    cudaMemcpy(table, host, n * sizeof(int), cudaMemcpyHostToDevice);
    twice<<<LINE(n)>>>(tabled, out, n);
    gather<<<LINE(n)>>>(other, tabled, table, n);
    print_digest("gather", other, n);

    cudaMalloc(&histogram, 4 * sizeof(int));
    cudaMemset(histogram, 0, 4 * sizeof(int));
    print_digest("start", mesh.density, n);
    pair<<<LINE(n)>>>(left, out, right, other, n);
    count<<<LINE(n)>>>(histogram, left, n);
    add_count<<<LINE(n)>>>(mesh.density, right, histogram, n);
    print_digest("fission", mesh.density, n);
}
