// Rung 6 adds 16-byte accesses, to global and to shared memory: a quarter as many instructions move the same data.
//
// A's tile is stored transposed, so that the 8 values which a thread needs from a column of A lie side by side.
#include "quads.cuh"

constexpr int TILE = 128, DEPTH = 8, EACH = 8, ACROSS = TILE / EACH, THREADS = ACROSS * ACROSS;

__global__ void __launch_bounds__(THREADS, 2)
    vectorized_block_tiling(int M, int N, int K, const float *A, const float *B, float *C) {
    __shared__ __align__(16) float a_tile[DEPTH][TILE], b_tile[DEPTH][TILE];
    Product p = block_product<TILE, TILE>(M, N, K, A, B, C);
    int row = threadIdx.x / ACROSS * EACH, column = threadIdx.x % ACROSS * EACH;
    TileShare<TILE, DEPTH, THREADS> a_share;
    TileShare<DEPTH, TILE, THREADS> b_share;

    float sums[EACH][EACH] = {};
    for (; !p.is_finished(); p.advance(DEPTH)) {
        a_share.fetch(p.a);
        b_share.fetch(p.b);
        a_share.store_transposed(a_tile);
        b_share.store(b_tile);
        __syncthreads();

#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float a[EACH], b[EACH];
            read_quad(a, &a_tile[k][row]);
            read_quad(a + 4, &a_tile[k][row + 4]);
            read_quad(b, &b_tile[k][column]);
            read_quad(b + 4, &b_tile[k][column + 4]);
            add_outer_product(sums, a, b);
        }
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < EACH; i++) {
        write_quad(p.c, row + i, column, sums[i]);
        write_quad(p.c, row + i, column + 4, sums[i] + 4);
    }
}
