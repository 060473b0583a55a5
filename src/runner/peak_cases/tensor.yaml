lathe: 1
source: tensor.cu
# Other GPUs reach their peak only by instructions that the kernel does not have.
require: ["(device.compute >= 80 && device.compute <= 90) || device.compute >= 120"]
defines: {INPUT_BYTES: 2}
let:
  warps: device.sms * 32
args: {rounds: 256, sums: "zeros:1"}
block: 128
overall: 32 * warps
samples: 7
cache: warm
# In a round, each warp multiplies 16 rows of 32 bytes by 512 columns.
work: {flops: 2 * 16 * 32 / INPUT_BYTES * 512 * rounds * warps}
