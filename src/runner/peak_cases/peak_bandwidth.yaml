lathe: 1
kernel: read_memory
derived-defines: {IS_GPU: device.is_gpu}
let:
  count: "min(device.memory / 16, (device.is_gpu ? 2048 : 256) << 20) / 16 / 4096 * 4096"
args: {data: "zeros:count", sums: "zeros:1"}
block: 256
overall: count / 16
samples: 7
cache: warm
work: {bytes: 16 * count}
