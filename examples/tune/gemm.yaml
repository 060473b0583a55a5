lathe: 1
description: A tiled matrix product with eight parameters. On a processor, add -a n=256 --seconds 30.
source: gemm.cu
block: [THREADS_N, THREADS_M]
grid: [n / TILE_N, n / TILE_M]
args: {n: 2048, a: "random:[n,n]", b: "random:[n,n]", c: "out:[n,n]"}
work: {flops: 2*n*n*n}
tune:
  params:
    TILE_M: 32..256:*2
    TILE_N: 32..256:*2
    TILE_K: 8..32:*2
    THREADS_M: [16, 8, 32]
    THREADS_N: [16, 8, 32]
    VECTOR: [1, 2, 4]
    UNROLL: 1..32:*2
    PADDING: [0, 4]
  restrict:
    - n % TILE_M == 0 && n % TILE_N == 0
    - TILE_M % (THREADS_M * VECTOR) == 0
    - TILE_N % (THREADS_N * VECTOR) == 0
    - TILE_M * TILE_N <= 128 * THREADS_M * THREADS_N
    - 4 * TILE_K * (TILE_M + PADDING + TILE_N) <= 48 * 1024
    - UNROLL <= TILE_K
  metrics: {tflops: flops / time / 1e12}
