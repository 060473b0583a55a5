// Kinds of kernels that `lathe fuse -- ./application` must understand. The argument names a step, which has a producer
// and a consumer of that kind. The program prints a hash of every array.
#include <cstdio>
#include <cstring>
#include <vector>

const int W = 64, H = 24, D = 20, PLANE = W * H, COUNT = PLANE * D, TX = 16, TY = 4;

#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define STRIDE (gridDim.x * blockDim.x)

__global__ void smooth(float *out, const float *in, int width, int height) {
    int i = THREAD, j = blockIdx.y * blockDim.y + threadIdx.y, p = j * width + i;
    if (i > 0 && i < width - 1 && j > 0 && j < height - 1)
        out[p] = 0.2f * (in[p - 1] + in[p + 1] + in[p - width] + in[p + width]) + 0.1f;
}

__global__ void scale(float *out, const float *in, int count) {
    for (int i = THREAD; i < count; i += STRIDE)
        out[i] = 0.9f * in[i] + 0.01f;
}

// It divides only to find the boundary.
__global__ void flat_stencil(float *out, const float *in, int width, int height) {
    int p = THREAD, i = p % width, j = p / width;
    out[p] = 0.3f * ((i > 0 ? in[p - 1] : 0) + (j < height - 1 ? in[p + width] : 1) + in[p]);
}

__global__ void overrun(float *out, const float *in) {
    out[THREAD] = in[THREAD + 1];
}

// Tiles

__global__ void tile_with_halo(float *out, const float *in) {
    __shared__ float tile[TY + 2][TX + 2];
    int x = threadIdx.x, y = threadIdx.y, i = THREAD, j = blockIdx.y * TY + y, p = j * W + i;
    tile[y + 1][x + 1] = in[p];
    if (x == 0)
        tile[y + 1][0] = i > 0 ? in[p - 1] : 1;
    if (x == TX - 1)
        tile[y + 1][TX + 1] = i < W - 1 ? in[p + 1] : 2;
    if (y == 0)
        tile[0][x + 1] = j > 0 ? in[p - W] : 3;
    if (y == TY - 1)
        tile[TY + 1][x + 1] = j < H - 1 ? in[p + W] : 4;
    __syncthreads();
    out[p] = 0.2f * (tile[y][x + 1] + tile[y + 2][x + 1] + tile[y + 1][x] - tile[y + 1][x + 2]);
}

__global__ void tile_by_loop(float *out, const float *in) {
    __shared__ float tile[(TY + 2) * (TX + 2)];
    for (int k = threadIdx.y * TX + threadIdx.x; k < (TY + 2) * (TX + 2); k += TX * TY) {
        int i = blockIdx.x * TX + k % (TX + 2) - 1, j = blockIdx.y * TY + k / (TX + 2) - 1;
        tile[k] = i >= 0 && i < W && j >= 0 && j < H ? in[j * W + i] : 0;
    }
    __syncthreads();

    int k = (threadIdx.y + 1) * (TX + 2) + threadIdx.x + 1;
    out[(blockIdx.y * TY + threadIdx.y) * W + THREAD] = 0.3f * (tile[k - 1] + tile[k + TX + 3] - tile[k - TX - 2]);
}

// A block has two whole rows, which are periodic.
__global__ void pencils(float *out, const float *in, int width) {
    extern __shared__ float rows[];
    int i = threadIdx.x, p = (blockIdx.y * H + blockIdx.x * blockDim.y + threadIdx.y) * width + i;
    float *row = rows + threadIdx.y * (width + 2) + 1;
    row[i] = in[p];
    __syncthreads();
    if (i == 0) {
        row[-1] = row[width - 1];
        row[width] = row[0];
    }
    __syncthreads();
    out[p] = in[blockIdx.y] * (row[i - 1] + row[i] - row[i + 1]) / 3;
}

// Loops

__global__ void strided_stencil(float *out, const float *in, int width, int height) {
    for (int p = THREAD; p < width * height; p += STRIDE)
        if (p % width > 0 && p / width < height - 1)
            out[p] = 0.5f * (in[p - 1] - in[p + width]);
}

__global__ void strided_both_ways(float *out, const float *in, int width, int height) {
    for (int j = blockIdx.y * blockDim.y + threadIdx.y; j < height; j += gridDim.y * blockDim.y)
        for (int i = THREAD; i < width; i += STRIDE)
            out[j * width + i] = in[j * width + i] * 0.5f + j * 0.01f;
}

// It looks like a grid-stride loop, but each iteration needs the one before.
__global__ void running_sum(float *out, const float *in, int count) {
    float sum = 0;
    for (int i = THREAD; i < count; i += STRIDE) {
        sum += 0.1f * in[i];
        out[i] = sum;
    }
}

__global__ void columns(float *out, const float *in, int depth) {
    int p = blockIdx.y * W + THREAD;
    for (int k = 1; k < depth - 1; k++)
        out[k * PLANE + p] = 0.4f * (in[(k - 1) * PLANE + p] - in[(k + 1) * PLANE + p]) + k * 0.001f;
}

// Functions and local memory

__global__ void waves(float *out, const float *in) {
    int p = THREAD;
    float reach = p % 3 ? 1 : 1e7f;
    out[p] = sinf(reach * in[p]) * 0.5f + expf(-in[p] * in[p]) * 0.25f;
}

__global__ void wide_waves(float *out, const float *in) {
    int p = THREAD;
    double phase = ldexp((double)in[p], p % 5 * 200);
    out[p] = cos(phase);
}

__global__ void pick(float *out, const float *in) {
    int p = THREAD;
    double choices[8];
    for (int k = 0; k < 8; k++)
        choices[k] = in[p] * (k - 3.5) / 4;
    choices[(int)(in[p] * 97) & 7] = 0.5;
    out[p] = choices[(int)(in[p] * 1000) & 7];
}

// Reductions

__global__ void tree(float *sums, const float *a, const float *b, int count) {
    __shared__ float partial[128];
    int t = threadIdx.x, p = THREAD;
    partial[t] = p < count ? (a[p] - b[p]) * (a[p] - b[p]) : 0;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (t < half)
            partial[t] += partial[t + half];
    }
    if (t == 0)
        sums[blockIdx.x] = partial[0];
}

__global__ void strided_shuffles(float *sums, const float *a, int count) {
    __shared__ double warps[2];
    double sum = 0;
    for (int i = THREAD; i < count; i += STRIDE)
        sum += a[i] > 0.7f ? 0.0 : 1 / fmax((double)a[i], 0.3) + fmax((double)a[i], 0.0);
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);

    if (threadIdx.x % 32 == 0)
        warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0)
        sums[blockIdx.x] = warps[0] + warps[1];
}

// Where its result goes depends on the grid's size.
__global__ void strided_by_grid(float *sums, const float *a, int count) {
    float sum = 0;
    for (int i = THREAD; i < count; i += STRIDE)
        sum += a[i];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x == 0)
        sums[gridDim.x + blockIdx.x] = sum;
}

// It has threads only for the inside of the grid.
__global__ void greatest(float *sums, const float *a) {
    int p = (blockIdx.y * blockDim.y + threadIdx.y + 2) * W + THREAD + 8;
    atomicMax((int *)sums, __float_as_int(fabsf(a[p])));
    if (a[p] > 0.2f)
        atomicAdd((int *)sums + 1, 1);
}

__global__ void flag(float *sums, const float *a, const float *b) {
    if (fabsf(a[THREAD] - b[THREAD]) > 1.1f)
        sums[3] = 1;
}

// Its terms are whole numbers, so their order does not show.
__global__ void whole_sum(float *sums, const float *a) {
    atomicAdd(sums, floorf(a[THREAD] * 8));
}

__global__ void rounded_sum(float *sums, const float *a) {
    atomicAdd(sums, a[THREAD] * a[THREAD]);
}

__global__ void receivers(float *traces, const float *a, int step) {
    traces[step * blockDim.x + threadIdx.x] = a[5 * W + 2 * threadIdx.x];
}

__global__ void ticket(float *sums, const float *a) {
    if (a[THREAD] > 0)
        sums[1 + atomicAdd((int *)sums, 1) % 2] = 1;
}

__constant__ int directions[4] = {1, -1, W, -W};

__global__ void lattice(float *out, const float *in) {
    int p = THREAD;
    if (p >= W && p < PLANE - W)
        out[p] = in[p + directions[0]] - in[p + directions[1]] + 0.5f * (in[p + directions[2]] - in[p + directions[3]]);
}

static void run_step(const char *name, int step, float *a, float *b, float *c, float *sums) {
    const dim3 tiles(W / TX, H / TY), tile(TX, TY);
    auto is = [name](const char *other) { return !strcmp(name, other); };
    if (is("pencils") || is("columns") || is("strided_shuffles") || is("strided_by_grid"))
        scale<<<5, 64>>>(b, a, COUNT - 7);
    else
        smooth<<<tiles, tile>>>(b, a, W, H);

    if (is("lattice"))
        lattice<<<PLANE / 64, 64>>>(c, b);
    if (is("copy"))
        cudaMemcpy(a + W, b + W, (PLANE - W) * sizeof(float), cudaMemcpyDeviceToDevice);
    if (is("fill"))
        cudaMemsetAsync(b + 3 * W, 0x3c, 2 * W * sizeof(float));
    if (is("odd_fill"))
        cudaMemset((char *)b + 3 * W + 1, 0x3c, 6);
    if (is("flat_stencil"))
        flat_stencil<<<PLANE / 96, 96>>>(c, b, W, H);
    if (is("tile_with_halo"))
        tile_with_halo<<<tiles, tile>>>(c, b);
    if (is("tile_by_loop"))
        tile_by_loop<<<tiles, tile>>>(c, b);
    if (is("pencils"))
        pencils<<<dim3(H / 2, D), dim3(W, 2), 2 * (W + 2) * sizeof(float)>>>(c, b, W);
    if (is("strided_stencil"))
        strided_stencil<<<1, 32>>>(c, b, W, H);
    if (is("strided_both_ways"))
        strided_both_ways<<<dim3(3, 2), dim3(4, 2)>>>(c, b, W, H);
    if (is("running_sum"))
        running_sum<<<6, 64>>>(c, b, PLANE);
    if (is("columns"))
        columns<<<dim3(W / 32, H), 32>>>(c, b, D);
    if (is("waves"))
        waves<<<PLANE / 64, 64>>>(c, b);
    if (is("wide_waves"))
        wide_waves<<<PLANE / 64, 64>>>(c, b);
    if (is("pick"))
        pick<<<PLANE / 64, 64>>>(c, b);
    if (is("tree") || is("used_tree"))
        tree<<<PLANE / 128, 128>>>(sums, a, b, PLANE - 5);
    if (is("used_tree"))
        scale<<<1, 64>>>(c, sums, PLANE / 128);
    if (is("strided_shuffles"))
        strided_shuffles<<<7, 64>>>(sums, b, COUNT);
    if (is("strided_by_grid"))
        strided_by_grid<<<7, 32>>>(sums, b, COUNT);
    if (is("greatest"))
        greatest<<<dim3(3, 5), tile>>>(sums, b);
    if (is("rounded_sum"))
        rounded_sum<<<PLANE / 64, 64>>>(sums, b);
    if (is("ticket"))
        ticket<<<PLANE / 64, 64>>>(sums, b);
    if (is("receivers"))
        receivers<<<1, 24>>>(sums, b, step);
    if (is("overrun"))
        overrun<<<COUNT / 64, 64>>>(c, b);
    if (is("flag"))
        flag<<<PLANE / 96, 96>>>(sums, a, b);
    if (is("whole_sum"))
        whole_sum<<<PLANE / 64, 64>>>(sums, b);
}

static void print_hash(const float *device, int count) {
    std::vector<unsigned> words(count);
    cudaMemcpy(words.data(), device, count * sizeof(float), cudaMemcpyDeviceToHost);
    unsigned long long hash = 0;
    for (unsigned word : words)
        hash = hash * 1099511628211ULL + word;
    printf("%016llx\n", hash);
}

int main(int, char **argv) {
    float *arrays[4];
    std::vector<float> values(COUNT);
    for (int k = 0; k < 4; k++) {
        for (int p = 0; p < COUNT; p++)
            values[p] = k < 3 ? (p * 7919 + k * 104729) % 1009 / 503.0f - 1 : 0;
        cudaMalloc(&arrays[k], COUNT * sizeof(float));
        cudaMemcpy(arrays[k], values.data(), COUNT * sizeof(float), cudaMemcpyHostToDevice);
    }

    for (int step = 0; step < 6; step++) {
        run_step(argv[1], step, arrays[step % 3], arrays[(step + 1) % 3], arrays[(step + 2) % 3], arrays[3]);
        for (float *array : arrays)
            print_hash(array, COUNT);
    }
    return cudaGetLastError() != cudaSuccess;
}
