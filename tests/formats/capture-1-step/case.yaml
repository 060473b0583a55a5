lathe: 1
let:
  value0: 0.28125
  memory0: file:7a13c88a8b78d11b2da1c3bc0fb8b84c.zst
  memory1: file:c1ef66f9446f161e0e2a83dae18f6000.zst
  download2: zeros<u8>:16
  upload4: file:8962fd9d57e5f85e7930f18a7559bb14.zst
  memory5: file:157096412f23c854106b5982c98181bc.zst
  bias: bytes:0000903e
  relaxations: bytes:02000000
parameters:
  memory0:
    address: 0x200000040000
  memory1:
    address: 0x200000044200
  memory5:
    address: 0x200000042100
launches:
- copy:
    from: memory0
    to: memory1
    bytes: 4096
- copy:
    from: memory1
    to: download2
    bytes: 16
- copy:
    to: bias
    from: upload4
    bytes: 4
    to-offset: 0
- fill:
    to: memory5
    value: 0
    width: 4
    bytes: 64
- source: kernel.ptx
  kernel: scale
  block: [128]
  grid: [8]
  args:
    0: bytes:00040000
    1: value0
    2: '@memory0'
    3: '@memory5'
- source: kernel.ptx
  kernel: relax
  block: [128]
  grid: [8]
  args:
    0: bytes:00040000
    1: '@memory5'
    2: '@memory0'
expect:
  memory0: file:e50d96013cece26856766f3b5c748fe3.zst
  memory1: file:038624b7c9ec5c47c93406e93e6d5b30.zst
  download2: file:159badfc0ff8d3609f20473af0afdfc8.zst
  memory5: file:0bbddcfecca9d5710d340f83b4187e6b.zst
  relaxations: bytes:03000000
original: original.yaml
capture:
  application: app
  device: pthread-haswell-AMD EPYC
  code:
    kernel.ptx: 68cb76bc6cab091218d1ca6ca5882a00
  symbols:
    scale: _Z5scaleifPKfPf
    relax: _Z5relaxiPKfPf
  varying:
    value0: f32
  variables: [bias, relaxations]
