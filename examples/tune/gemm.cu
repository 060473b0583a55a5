// C = A B for square row-major matrices. A block computes a TILE_M by TILE_N tile of C, TILE_K terms at a time, and
// each thread keeps its share of the tile in registers. The tiles must divide n.

constexpr int ROWS = TILE_M / THREADS_M, COLUMNS = TILE_N / THREADS_N, THREADS = THREADS_M * THREADS_N;

struct alignas(4 * VECTOR) Vector {
    float lanes[VECTOR];
};

// A thread's elements come in runs of VECTOR, and neighbouring threads take neighbouring runs.
__device__ int spread(int element, int thread, int threads) {
    return (element / VECTOR * threads + thread) * VECTOR + element % VECTOR;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    gemm(int n, const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c) {
    __shared__ __align__(16) float a_tile[TILE_K][TILE_M + PADDING], b_tile[TILE_K][TILE_N];
    const int thread = threadIdx.y * THREADS_N + threadIdx.x;
    a += blockIdx.y * TILE_M * n;
    b += blockIdx.x * TILE_N;
    c += blockIdx.y * TILE_M * n + blockIdx.x * TILE_N;

    float sums[ROWS][COLUMNS] = {};
    for (int first = 0; first < n; first += TILE_K) {
        for (int at = thread * VECTOR; at < TILE_M * TILE_K; at += THREADS * VECTOR) {
            const Vector run = *(const Vector *)&a[at / TILE_K * n + first + at % TILE_K];
            for (int lane = 0; lane < VECTOR; lane++)
                a_tile[at % TILE_K + lane][at / TILE_K] = run.lanes[lane];
        }
        for (int at = thread * VECTOR; at < TILE_K * TILE_N; at += THREADS * VECTOR)
            *(Vector *)&b_tile[at / TILE_N][at % TILE_N] = *(const Vector *)&b[(first + at / TILE_N) * n + at % TILE_N];
        __syncthreads();
        constexpr int unroll = UNROLL;
#pragma unroll unroll
        for (int k = 0; k < TILE_K; k++)
#pragma unroll
            for (int row = 0; row < ROWS; row++)
#pragma unroll
                for (int column = 0; column < COLUMNS; column++)
                    sums[row][column] += a_tile[k][spread(row, threadIdx.y, THREADS_M)] *
                                         b_tile[k][spread(column, threadIdx.x, THREADS_N)];
        __syncthreads();
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
        for (int column = 0; column < COLUMNS; column++)
            c[spread(row, threadIdx.y, THREADS_M) * n + spread(column, threadIdx.x, THREADS_N)] = sums[row][column];
}
