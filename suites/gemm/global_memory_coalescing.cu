// Rung 2 adds coalescing: a warp runs along a row of C instead of down a column.
//
// Its threads now read one element of A, which is broadcast, and 32 neighbours in B, which arrive in one transaction.
// Only the line that picks the row and column has changed.
#include "matrix.cuh"

constexpr int TILE = 32;

__global__ void global_memory_coalescing(int M, int N, int K, const float *A, const float *B, float *C) {
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    int row = threadIdx.y, column = threadIdx.x;
    if (!p.c.has(row, column))
        return;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += p.a.at(row, k) * p.b.at(k, column);
    p.c.at(row, column) = sum;
}
