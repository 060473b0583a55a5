// Rung 1: one thread for each element of C, straight from the definition.
//
// The threads of a warp run down a column, so at each step they read 32 different rows of A: 32 memory transactions
// where one could do.
#include "matrix.cuh"

constexpr int TILE = 32;

__global__ void naive(int M, int N, int K, const float *A, const float *B, float *C) {
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    int row = threadIdx.x, column = threadIdx.y;
    if (!p.c.has(row, column))
        return;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += p.a.at(row, k) * p.b.at(k, column);
    p.c.at(row, column) = sum;
}
