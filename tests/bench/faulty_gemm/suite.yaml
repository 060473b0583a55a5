lathe: 1
dimensions: [M, N, K]
sizes: [65x67x256]
case:
  source: faulty.cu
  block: 128
  overall: M*N
  let: {A: "normal<f32>:[M,K]", B: "normal<f32>:[K,N]", C: "out<f32>:[M,N]", exact: 0}
  checker: {source: "../../../suites/gemm/check.cu:check", memory: device}
kernels:
  - {name: sound, args: {fault: 0}}
  - {name: tf32, args: {fault: 1}}
  - {name: skipped_step, args: {fault: 2}}
  - {name: wrong_entry, args: {fault: 3}}
  - {name: unwritten_entry, args: {fault: 4}}
  - {name: nan_entry, args: {fault: 5}}
  - {name: bias, args: {fault: 6}}
