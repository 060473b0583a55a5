lathe: 1
suite: scale
description: y = 2x
dimensions: [n]
sizes: {gpu: [1000, 4096], cpu: [1000, 4096]}
baseline: simple
rate: bytes
case:
  source: scale.cl
  block: 64
  overall: n
  args: {x: "random:n", y: "out:n"}
  work: {flops: n, bytes: 8*n}
data:
  - name: signed
  - {name: large, when: n < 2000, args: {x: "random:n:100:200"}}
kernels:
  - {name: simple, kernel: simple, description: one value for each work-item}
  - name: several
    kernel: several
    arithmetic: FP32
    defines: {EACH: 2}
    overall: ceil_div(n, EACH)
    tune: {params: {EACH: [2, 4]}}
  - {name: future, kernel: simple, require: device.compute > 9000, needs: needs a later GPU}
