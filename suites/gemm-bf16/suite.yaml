lathe: 1
suite: gemm-bf16
description: C = A·B in BF16 with FP32 accumulation, row-major
dimensions: [M, N, K]
sizes: [1024, 2048, 4096, 8192]
baseline: cublas

case:
  let:
    A: normal<bf16>:[M,K]
    B: normal<bf16>:[K,N]
    C: out<bf16>:[M,N]
  checker: {source: check.cu:check, memory: device}
  work: {flops: 2.0*M*N*K, bytes: 2*(M*K + K*N + M*N)}

data:
  - name: normal
  - name: uniform
    when: 1.0*M*N*K <= 1<<39
    let: {A: "random<bf16>:[M,K]:0:1", B: "random<bf16>:[K,N]:0:1"}

kernels:
  - name: cublas
    description: the vendor's BF16 GEMM
    arithmetic: BF16, FP32 sums
    host: cublas.cu:gemm
    libraries: [cublas]
    require: device.compute >= 80
    needs: needs an NVIDIA GPU from Ampere on

  - name: wgmma_tma
    description: TMA feeds wgmma, and finished tiles leave during the next
    arithmetic: BF16, FP32 sums
    host: wgmma_tma.cu:gemm
    require: device.compute == 90
    needs: needs Hopper
