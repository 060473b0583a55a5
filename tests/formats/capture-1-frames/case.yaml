lathe: 1
source: kernel.cl
kernel: negate
block: [16]
grid: [4]
offset: [1048560, 0, 0]
args:
  0: file:757e6a603caaf619912d6c5a189a2f23.zst
expect:
  0: file:e57edcf41c68ca47a426008dc715eb4d.zst
capture:
  application: python
  symbol: negate
  launch: 1
  device: pthread-haswell-AMD EPYC
