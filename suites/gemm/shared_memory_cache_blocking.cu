// Rung 3 adds shared memory: a block copies 32×32 tiles of A and B there, and multiplies the copies.
//
// Each value is read from global memory once for the block, where 32 threads each read it before.
#include "matrix.cuh"

constexpr int TILE = 32;

__global__ void __launch_bounds__(TILE *TILE)
    shared_memory_cache_blocking(int M, int N, int K, const float *A, const float *B, float *C) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    int row = threadIdx.y, column = threadIdx.x;

    // The elements that this thread copies, which move along A and down B.
    Input own_a = p.a.from(row, column), own_b = p.b.from(row, column);
    float sum = 0;
    for (int left = K; left > 0; left -= TILE) {
        float a = own_a.get(0, 0), b = own_b.get(0, 0);
        own_a = own_a.from(0, TILE), own_b = own_b.from(TILE, 0);
        __syncthreads(); // the tiles must not be replaced while a thread still reads them
        a_tile[row][column] = a;
        b_tile[row][column] = b;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++)
            sum += a_tile[row][k] * b_tile[k][column];
    }
    p.c.set(row, column, sum);
}
