// Rung 9 adds a level between the block and the thread: each warp owns a compact part of the block's tile.
//
// The lanes of a warp form a small grid of 4×4 pieces, which is repeated to cover that part. A squarer part needs
// fewer distinct values from shared memory for the same arithmetic, and a thread can hold more sums. The best shapes
// depend on the device and the size, so they are macros for `lathe bench gemm warp_tiling --tune`:
//   TILE_M, TILE_N, DEPTH  the block's tile      WARP_M, WARP_N  a warp's part of it
//   LANES_N                lanes across a warp   RESIDENT        blocks that a multiprocessor should hold
#include "quads.cuh"

constexpr int LANES_M = 32 / LANES_N, WARPS_ACROSS = TILE_N / WARP_N, THREADS = TILE_M / WARP_M * WARPS_ACROSS * 32;
constexpr int EACH_M = WARP_M / LANES_M, EACH_N = WARP_N / LANES_N, PADDING = 4;

__global__ void __launch_bounds__(THREADS, RESIDENT)
    warp_tiling(int M, int N, int K, const float *A, const float *B, float *C) {
    __shared__ __align__(16) float a_tiles[2][DEPTH][TILE_M + PADDING], b_tiles[2][DEPTH][TILE_N];
    Product p = block_product<TILE_M, TILE_N>(M, N, K, A, B, C);
    unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int row = warp / WARPS_ACROSS * WARP_M + lane / LANES_N * 4;
    int column = warp % WARPS_ACROSS * WARP_N + lane % LANES_N * 4;
    TileShare<TILE_M, DEPTH, THREADS> a_share;
    TileShare<DEPTH, TILE_N, THREADS> b_share;
    a_share.fetch(p.a);
    b_share.fetch(p.b);

    float sums[EACH_M][EACH_N] = {};
    for (int now = 0; !p.is_finished(); now ^= 1) {
        a_share.store_transposed(a_tiles[now]);
        b_share.store(b_tiles[now]);
        __syncthreads();

        p.advance(DEPTH);
        a_share.fetch(p.a);
        b_share.fetch(p.b);

#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float a[EACH_M], b[EACH_N];
#pragma unroll
            for (int i = 0; i < EACH_M; i += 4)
                read_quad(a + i, &a_tiles[now][k][row + i * LANES_M]);
#pragma unroll
            for (int j = 0; j < EACH_N; j += 4)
                read_quad(b + j, &b_tiles[now][k][column + j * LANES_N]);
            add_outer_product(sums, a, b);
        }
    }

#pragma unroll
    for (int i = 0; i < EACH_M; i++)
#pragma unroll
        for (int j = 0; j < EACH_N; j += 4)
            write_quad(p.c, row + i / 4 * 4 * LANES_M + i % 4, column + j * LANES_N, sums[i] + j);
}
