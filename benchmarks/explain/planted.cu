// Kernels with one planted cause each. `// cause: KERNEL KIND` marks its line, and -D FIXED=1 makes the advised change.
// Where the cause is the launch's shape, planted.txt has the change.
#ifndef FIXED
#define FIXED 0
#endif

// clang-format off
__device__ int thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Uncoalesced accesses

__global__ void add_by_columns(int n, const float *a, const float *b, float *out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int i = FIXED ? y * n + x : x * n + y;
    out[i] = a[i] + b[i]; // cause: add_by_columns uncoalesced
}

__global__ void own_chunks(int n, const float *in, float *out) {
    int threads = gridDim.x * blockDim.x, each = n / threads;
    for (int k = 0; k < each; k++) {
        int i = FIXED ? k * threads + thread_index() : thread_index() * each + k;
        out[i] = 2 * in[i]; // cause: own_chunks uncoalesced
    }
}

__global__ void one_member(int n, const float *particles, float *out) {
    int i = thread_index();
    float mass = particles[FIXED ? 3 * n + i : 8 * i + 3]; // cause: one_member uncoalesced
    out[i] = mass * mass;
}

__global__ void row_sums(int rows, int columns, const float *in, float *out) {
    int row = thread_index();
    float sum = 0;
    for (int k = 0; k < columns; k++)
        sum += in[FIXED ? k * rows + row : row * columns + k]; // cause: row_sums uncoalesced
    out[row] = sum;
}

// Narrow accesses

__global__ void invert_bytes(const unsigned char *in, unsigned char *out) {
    int i = thread_index();
#if FIXED
    uint4 v = reinterpret_cast<const uint4 *>(in)[i];
    reinterpret_cast<uint4 *>(out)[i] = make_uint4(~v.x, ~v.y, ~v.z, ~v.w);
#else
    out[i] = ~in[i]; // cause: invert_bytes narrow
#endif
}

__global__ void halve_shorts(const unsigned short *in, unsigned short *out) {
    int i = thread_index();
#if FIXED
    uint4 v = reinterpret_cast<const uint4 *>(in)[i];
    unsigned m = 0x7FFF7FFF;
    reinterpret_cast<uint4 *>(out)[i] = make_uint4(v.x >> 1 & m, v.y >> 1 & m, v.z >> 1 & m, v.w >> 1 & m);
#else
    out[i] = in[i] >> 1; // cause: halve_shorts narrow
#endif
}

// Bank conflicts

__global__ void turn_tiles(int n, const float *in, float *out) {
    __shared__ float tile[32][32 + FIXED];
    int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
    for (int k = 0; k < 32; k += 8)
        tile[threadIdx.y + k][x] = in[(top + threadIdx.y + k) * n + left + x];
    __syncthreads();
    for (int k = 0; k < 32; k += 8)
        out[(left + threadIdx.y + k) * n + top + x] = tile[x][threadIdx.y + k]; // cause: turn_tiles bank-conflict
}

__global__ void own_counters(int each, const int *in, int *out) {
    __shared__ int counts[128][32 + FIXED];
    for (int k = 0; k < 32; k++)
        (&counts[0][0])[k * 128 + threadIdx.x] = 0;
    (&counts[0][0])[FIXED * 32 * 128 + threadIdx.x] = 0;
    __syncthreads();
    for (int k = 0; k < each; k++)
        counts[threadIdx.x][k * 5 & 31] += in[k]; // cause: own_counters bank-conflict
    out[thread_index()] = counts[threadIdx.x][each & 31];
}

__global__ void double_columns(int rounds, const double *in, double *out) {
    __shared__ double tile[32][32 + FIXED];
    for (int y = threadIdx.x / 32; y < 32; y += 8)
        tile[y][threadIdx.x % 32] = in[blockIdx.x * 1024 + y * 32 + threadIdx.x % 32];
    __syncthreads();
    double sum = 0;
    for (int k = 0; k < rounds; k++)
        sum += tile[threadIdx.x % 32][(k * 3 + threadIdx.x / 32) & 31]; // cause: double_columns bank-conflict
    out[thread_index()] = sum;
}

// Divergence

template <int KIND> __device__ float iterate(float x, int rounds) {
    for (int k = 0; k < rounds; k++)
        x = KIND == 0 ? x * x * 0.5f + 0.1f : (x + 0.3f) * (0.4f - x * 0.1f);
    return x;
}

__global__ void odd_and_even(int rounds, const float *in, float *out) {
    int i = thread_index(), group = FIXED ? i / 32 : i;
    float x = in[i];
    if (group % 2) // cause: odd_and_even divergence
        x = iterate<0>(x, rounds);
    else
        x = iterate<1>(x, rounds);
    out[i] = x;
}

__global__ void uneven_loops(const float *in, float *out) {
    int i = thread_index(), rounds = (FIXED ? i / 32 : i) % 31 == 0 ? 2000 : 20;
    float x = in[i];
    for (int k = 0; k < rounds; k++) // cause: uneven_loops divergence
        x = x * x * 0.5f + 0.1f;
    out[i] = x;
}

__global__ void every_eighth(int rounds, const float *in, float *out) {
    int i = thread_index();
    float x = in[i];
    if (FIXED ? threadIdx.x < blockDim.x / 8 : threadIdx.x % 8 == 0) // cause: every_eighth divergence
        x = iterate<1>(x, rounds);
    out[i] = x;
}

// Contended atomics

__global__ void one_total(const float *in, float *total) {
    float x = in[thread_index()];
    for (int step = 16; FIXED && step; step /= 2)
        x += __shfl_down_sync(~0u, x, step);
    if (!FIXED || threadIdx.x % 32 == 0)
        atomicAdd(total, x); // cause: one_total atomic-contention
}

__global__ void few_bins(const int *in, int *bins) {
#if FIXED
    __shared__ int own[16];
    if (threadIdx.x < 16)
        own[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&own[in[thread_index()]], 1);
    __syncthreads();
    if (threadIdx.x < 16)
        atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
#else
    atomicAdd(&bins[in[thread_index()]], 1); // cause: few_bins atomic-contention
#endif
}

__global__ void block_totals(const float *in, float *out) {
    __shared__ float total;
    total = 0;
    __syncthreads();
    float x = in[thread_index()];
    for (int step = 16; FIXED && step; step /= 2)
        x += __shfl_down_sync(~0u, x, step);
    if (!FIXED || threadIdx.x % 32 == 0)
        atomicAdd(&total, x); // cause: block_totals atomic-contention
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = total;
}

// Local arrays and spills

__global__ void moving_window(int rounds, const float *in, float *out) {
    constexpr int UNROLLED = FIXED ? 8 : 1;
    float window[8], x = in[thread_index()];
    for (int k = 0; k < 8; k++)
        window[k] = x * k;
#pragma unroll UNROLLED
    for (int k = 0; k < rounds / 8 * 8; k++)
        x = window[k & 7] = window[k & 7] * 0.5f + window[(k + 3) & 7] * 0.25f; // cause: moving_window spill
    out[thread_index()] = x;
}

__global__ void __launch_bounds__(256, FIXED ? 2 : 8) many_sums(int rounds, const float *in, float *out) { // cause: many_sums spill
    float sums[64], x = in[thread_index()];
#pragma unroll
    for (int j = 0; j < 64; j++)
        sums[j] = x + j;
#pragma unroll 1
    for (int k = 0; k < rounds; k++)
#pragma unroll
        for (int j = 0; j < 64; j++)
            sums[j] = sums[j] * x + sums[(j + 7) % 64] * 0.01f;
#pragma unroll
    for (int j = 0; j < 64; j++)
        x += sums[j];
    out[thread_index()] = x;
}

// Accidental doubles

#if FIXED
#define REAL(x) x##f
#else
#define REAL(x) x
#endif

__global__ void damp(int rounds, const float *in, float *out) {
    float x = in[thread_index()];
    for (int k = 0; k < rounds; k++)
        x = x * REAL(0.99) + REAL(0.013); // cause: damp double
    out[thread_index()] = x;
}

__global__ void logistic(int rounds, const float *in, float *out) {
    float x = in[thread_index()];
    for (int k = 0; k < rounds; k++)
        x = tanh(REAL(0.9) * x + REAL(0.1)); // cause: logistic double
    out[thread_index()] = x;
}

// Slow divisions

__global__ void scramble(int rounds, unsigned long long size, const unsigned *in, unsigned *out) {
    unsigned long long x = in[thread_index()];
    for (int k = 0; k < rounds; k++) {
        x = x * 6364136223846793005ull + k;
        x = FIXED ? x & (size - 1) : x % size; // cause: scramble division
    }
    out[thread_index()] = x;
}

__global__ void normalize(int rounds, float scale, const float *in, float *out) {
    float x = in[thread_index()], inverse = 1 / scale;
    for (int k = 0; k < rounds; k++)
        x = FIXED ? (x + 1) * inverse : (x + 1) / scale; // cause: normalize division
    out[thread_index()] = x;
}

// Launch shapes

__global__ void idle_shared(const float4 *in, float4 *out) { // cause: idle_shared occupancy
    out[thread_index()] = in[thread_index()];
}

__global__ void tiny_blocks(const float4 *in, float4 *out) { // cause: tiny_blocks occupancy
    out[thread_index()] = in[thread_index()];
}

__global__ void few_blocks(int n, const float4 *in, float4 *out) { // cause: few_blocks small-grid
    for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
        out[i] = in[i];
}

__global__ void one_block_more(int n, int rounds, const float *in, float *out) { // cause: one_block_more tail
    for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
        out[i] = iterate<1>(in[i], rounds);
}

// Kernels with nothing to gain

__global__ void good_copy(const float4 *in, float4 *out) {
    out[thread_index()] = in[thread_index()];
}

__global__ void good_saxpy(float a, const float4 *x, float4 *y) {
    float4 u = x[thread_index()], v = y[thread_index()];
    y[thread_index()] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}

__global__ void good_polynomial(int rounds, const float *in, float *out) {
    float x = in[thread_index()], sums[4] = {1, 2, 3, 4};
#pragma unroll 32
    for (int k = 0; k < rounds; k++)
        for (int j = 0; j < 4; j++)
            sums[j] = sums[j] * x + 0.5f;
    out[thread_index()] = sums[0] + sums[1] + sums[2] + sums[3];
}
