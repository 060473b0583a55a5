# A kernel goes through `count` vectors of each of two arrays. Those wrap around where `working_bytes` is less.
lathe: 1
derived-defines: {IS_GPU: device.is_gpu}
let:
  count: "min(device.memory / 32, (device.is_gpu ? 1024 : 128) << 20) / 16 / 4096 * 4096"
  working_bytes: 1 << 40
  accesses: 2
args:
  held: "max(min(working_bytes / 32 / 4096 * 4096, count), 4096)"
  x: "zeros:held"
  y: "scratch:held"
block: 256
overall: count / 16
samples: 7
cache: warm
work: {bytes: 16 * count * accesses}
