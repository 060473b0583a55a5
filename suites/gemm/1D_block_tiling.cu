// Rung 4 adds work for each thread: 8 elements of one column of C.
//
// A value of B is read from shared memory once and kept in a register for all 8, so a multiply-add costs 9/8 of a read
// where it cost 2.
#include "matrix.cuh"

constexpr int TILE = 64, DEPTH = 8, EACH = 8, THREADS = TILE * TILE / EACH;
static_assert(TILE * DEPTH == THREADS, "each thread copies one value of each tile");

// Four blocks to a multiprocessor, so that some compute while others wait for their tiles.
__global__ void __launch_bounds__(THREADS, 4)
    block_tiling_1d(int M, int N, int K, const float *A, const float *B, float *C) {
    __shared__ float a_tile[TILE][DEPTH], b_tile[DEPTH][TILE];
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    unsigned thread = threadIdx.x;
    int row = thread / TILE * EACH, column = thread % TILE;

    float sums[EACH] = {};
    for (; !p.is_finished(); p.advance(DEPTH)) {
        float from_a = p.a.get(thread / DEPTH, thread % DEPTH), from_b = p.b.get(thread / TILE, thread % TILE);
        __syncthreads();
        a_tile[thread / DEPTH][thread % DEPTH] = from_a;
        b_tile[thread / TILE][thread % TILE] = from_b;
        __syncthreads();

#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float b = b_tile[k][column];
#pragma unroll
            for (int i = 0; i < EACH; i++)
                sums[i] += a_tile[row + i][k] * b;
        }
    }

#pragma unroll
    for (int i = 0; i < EACH; i++)
        p.c.set(row + i, column, sums[i]);
}
