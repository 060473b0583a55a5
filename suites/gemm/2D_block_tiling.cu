// Rung 5 adds a second axis to each thread's work: an 8×8 square of C, summed as outer products.
//
// 8 values of A and 8 of B, held in registers, feed 64 multiply-adds: a quarter of a shared-memory read for each.
#include "matrix.cuh"

constexpr int TILE = 128, DEPTH = 8, EACH = 8, ACROSS = TILE / EACH, THREADS = ACROSS * ACROSS;

template <int ROWS, int COLUMNS>
__device__ void copy_tile(float (&tile)[ROWS][COLUMNS], Input from) {
#pragma unroll
    for (int first_row = 0; first_row < ROWS; first_row += THREADS / COLUMNS) {
        int row = first_row + threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
        tile[row][column] = from.get(row, column);
    }
}

__global__ void __launch_bounds__(THREADS, 2)
    block_tiling_2d(int M, int N, int K, const float *A, const float *B, float *C) {
    __shared__ float a_tile[TILE][DEPTH], b_tile[DEPTH][TILE];
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    int row = threadIdx.x / ACROSS * EACH, column = threadIdx.x % ACROSS * EACH;

    float sums[EACH][EACH] = {};
    for (; !p.is_finished(); p.advance(DEPTH)) {
        copy_tile(a_tile, p.a);
        copy_tile(b_tile, p.b);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < EACH; i++)
#pragma unroll
                for (int j = 0; j < EACH; j++)
                    sums[i][j] += a_tile[row + i][k] * b_tile[k][column + j];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < EACH; j++)
            p.c.set(row + i, column + j, sums[i][j]);
}
