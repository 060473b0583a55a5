lathe: 1
suite: reduce
description: the sum of n FP32 values
dimensions: [n]
sizes:
  gpu: [1e6, 5e6, 1e7, 5e7, 1e8]
  cpu: [1e5, 1e6, 5e6]
baseline: cub
rate: bytes

case:
  let:
    x: normal<f32>:n
    sum: out<f32>:1
    exact: 0
  checker: {source: "check.cu:check", memory: device}
  work: {flops: n, bytes: 4*n}

data:
  - name: normal
  - name: uniform
    let: {x: "random<f32>:n:0:1"}
  - name: integers # -3, -1, 1 and 3
    let: {x: "integers<f32>:n:-3:4:2", exact: 1}

kernels:
  - name: baseline
    description: a halving tree in global memory
    source: baseline.cu
    block: 256
    let:
      blocks: ceil_div(n, 256)
      fewer_blocks: ceil_div(blocks, 256)
      first_sums: scratch<f32>:blocks
      second_sums: scratch<f32>:fewer_blocks
      workspace: scratch<f32>:blocks*256
    launches: &three_passes
      - {grid: blocks, args: {count: n, values: "@x", sums: "@first_sums"}}
      - {grid: fewer_blocks, args: {count: blocks, values: "@first_sums", sums: "@second_sums"}}
      - {source: finish.cu, grid: 1, args: {count: fewer_blocks, values: "@second_sums", sums: "@sum"}}

  - name: shared_memory
    description: the tree in shared memory
    source: shared_memory.cu
    block: 256
    let:
      blocks: ceil_div(n, 256)
      fewer_blocks: ceil_div(blocks, 256)
      first_sums: scratch<f32>:blocks
      second_sums: scratch<f32>:fewer_blocks
    launches: *three_passes

  - name: multiple_add
    description: four values for each thread first
    source: multiple_add.cu
    block: 256
    let: &four_each
      blocks: ceil_div(n, 1024)
      fewer_blocks: ceil_div(blocks, 1024)
      first_sums: scratch<f32>:blocks
      second_sums: scratch<f32>:fewer_blocks
    launches: *three_passes

  - name: warp_unrolling
    description: the last warp needs no block barriers
    source: warp_unrolling.cu
    block: 256
    let: *four_each
    launches: *three_passes

  - name: warp_shuffle_down
    description: shuffles between registers
    source: warp_shuffle_down.cu
    block: 256
    let:
      blocks: min(ceil_div(n, 4096), 4096)
      first_sums: scratch<f32>:blocks
    launches:
      - {grid: blocks, args: {count: n, values: "@x", sums: "@first_sums"}}
      - {grid: 1, args: {count: blocks, values: "@first_sums", sums: "@sum"}}

  - name: cub
    description: the vendor's device-wide sum
    host: cub.cu:reduce
    let: {workspace_bytes: 1<<18, workspace: "scratch<u8>:workspace_bytes"}
    require: device.compute > 0
    needs: needs the CUDA driver

  - name: single_launch
    description: lathe::sum; the last block to finish adds the others' sums
    arithmetic: FP32, then FP64
    host: single_launch.cu:reduce
