lathe: 1
kernel: multiply_add
defines: {IS_GPU: 0, REAL: float, LANES: 1}
let:
  threads: "device.sms * (device.is_gpu ? 8192 : 1024)"
args: {a: 0.5, rounds: 1024, sums: "zeros:1"}
block: 128
overall: threads
samples: 7
cache: warm
work: {flops: 2 * 128 * LANES * rounds * threads}
