lathe: 1
suite: gemm
description: C = A·B in FP32, row-major
dimensions: [M, N, K]
sizes:
  gpu: [128, 256, 512, 1024, 2048, 4096, 8192, 16384]
  cpu: [64, 128, 256]
baseline: cublas

case:
  let:
    A: normal<f32>:[M,K]
    B: normal<f32>:[K,N]
    C: out<f32>:[M,N]
    exact: 0
  checker: {source: "check.cu:check", memory: device, defines: {}}
  work: {flops: 2.0*M*N*K, bytes: 4*(M*K + K*N + M*N)}

# Normal values expose lost input bits, positive ones a biased sum, and integers any error in indexing.
data:
  - name: normal
  - name: uniform
    when: 1.0*M*N*K <= 1<<39
    let: {A: "random<f32>:[M,K]:0:1", B: "random<f32>:[K,N]:0:1"}
  - name: integers
    when: 1.0*M*N*K <= 1<<36
    let: {A: "integers<f32>:[M,K]:-4:5", B: "integers<f32>:[K,N]:-4:5", exact: 1}

kernels:
  - name: cublas
    description: the vendor's SGEMM
    host: cublas.cu:gemm
    timeout: 300 # CLBlast compiles its kernels inside its first call

  - name: naive
    description: one thread for each output
    source: naive.cu
    block: [32, 32]
    grid: ceil_div(M, 32) * ceil_div(N, 32)

  - name: global_memory_coalescing
    description: a warp runs along a row
    source: global_memory_coalescing.cu
    block: [32, 32]
    grid: ceil_div(M, 32) * ceil_div(N, 32)

  - name: shared_memory_cache_blocking
    description: tiles in shared memory
    source: shared_memory_cache_blocking.cu
    block: [32, 32]
    grid: ceil_div(M, 32) * ceil_div(N, 32)

  - name: 1D_block_tiling
    description: 8 outputs for each thread
    source: 1D_block_tiling.cu
    block: 512
    grid: ceil_div(M, 64) * ceil_div(N, 64)

  - name: 2D_block_tiling
    description: an 8×8 outer product for each thread
    source: 2D_block_tiling.cu
    block: 256
    grid: ceil_div(M, 128) * ceil_div(N, 128)

  - name: vectorized_2D_block_tiling
    description: 16-byte accesses
    source: vectorized_2D_block_tiling.cu
    block: 256
    grid: ceil_div(M, 128) * ceil_div(N, 128)

  - name: double_buffering
    description: loads overlap arithmetic
    source: double_buffering.cu
    block: 256
    grid: ceil_div(M, 128) * ceil_div(N, 128)

  - name: bank_conflict_avoiding
    description: no bank conflicts in shared memory
    source: bank_conflict_avoiding.cu
    block: 256
    grid: ceil_div(M, 128) * ceil_div(N, 128)

  - name: warp_tiling
    description: each warp owns a compact part of the tile
    source: warp_tiling.cu
    defines: {TILE_M: 128, TILE_N: 128, DEPTH: 8, WARP_M: 64, WARP_N: 64, LANES_N: 8, RESIDENT: 2}
    block: TILE_M / WARP_M * (TILE_N / WARP_N) * 32
    grid: ceil_div(M, TILE_M) * ceil_div(N, TILE_N)
    tune:
      params:
        TILE_M: [128, 32, 64, 256]
        TILE_N: [128, 32, 64, 256]
        DEPTH: [8, 16, 32]
        WARP_M: [64, 16, 32]
        WARP_N: [64, 32, 128]
        LANES_N: [8, 4]
        RESIDENT: [2, 1, 4]
      restrict:
        - TILE_M % WARP_M == 0 && TILE_N % WARP_N == 0 && WARP_M * LANES_N >= 128
        # Two to eight warps, each thread with at most 128 sums, and registers enough for the resident blocks.
        - TILE_M * TILE_N >= 2 * WARP_M * WARP_N && TILE_M * TILE_N <= 8 * WARP_M * WARP_N
        - WARP_M * WARP_N <= 4096 && TILE_M * TILE_N * RESIDENT <= 32768
        # Both tiles are copied in whole passes, and fit in 48 KiB.
        - DEPTH * WARP_M * WARP_N >= 128 * max(TILE_M, TILE_N) && TILE_M * 128 >= WARP_M * WARP_N
        - 8 * DEPTH * (TILE_M + 4 + TILE_N) <= 49152

  - name: stream_k
    description: asynchronous copies, and no idle multiprocessor in the last round
    arithmetic: FP32
    host: stream_k.cu:gemm
    default: device.is_gpu
    needs: slow to build on a CPU, where it runs only if it is named

  - name: split_fp16
    description: three FP16 products on the tensor cores, as accurate as FP32
    arithmetic: 2×FP16, emulated
    host: split_fp16.cu:gemm
    require: device.compute == 90
    needs: needs Hopper

  - name: streamed_fp16
    description: the same, split as the operands are read
    arithmetic: 2×FP16, emulated
    host: streamed_fp16.cu:gemm
    require: device.compute == 90 && N % 4 == 0 && K % 4 == 0
    needs: needs Hopper, and N and K divisible by 4

  - name: automatic
    description: lathe::gemm, which picks one of the last three, or a hybrid, by the shape
    arithmetic: chosen by shape
    host: automatic.cu:gemm
    require: device.compute == 90
    needs: needs Hopper, and is stream_k without it
