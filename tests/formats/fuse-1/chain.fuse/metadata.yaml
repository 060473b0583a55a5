# You may edit: the device, a region's steps (1, or 2 to fuse two steps of its loop), and a launch's fuse, time_us
# (0: not measured), points and registers (0: not known). The rest only describes.
lathe: 1
source_hash: 39e0a9620134aa0a097712ba6289293d
sources: [../chain.cu]
flags: []
device:
  name: NVIDIA H100 SXM
  multiprocessors: 132
  clock_mhz: 1755
  bandwidth_gbs: 3000
  l2_bytes: 52428800
  registers: 65536
  shared_bytes: 233472
  launch_us: 3
regions:
- region: 1
  steps: 1
  arrays:
    b: 1-D float, scratch
    a: 1-D float, read only
    c: 1-D float, scratch
    d: 1-D float, needed after the last step
  launches:
  - name: first
    at: chain.cu:30
    fuse: true
    time_us: 0
    points: 16777216
    registers: 0
    projected_us: 56.0
    bytes: 134217728
    shared_bytes: 0
    grid: 65536 x 1 x 1
    block: 256 x 1 x 1
    parts:
    - name: first
      flops: 1
      instructions: 7
      writes:
        b: (0)
      reads:
        a: (0)
  - name: second
    at: chain.cu:31
    fuse: true
    time_us: 0
    points: 16777212
    registers: 0
    projected_us: 64.375
    bytes: 134217696
    shared_bytes: 0
    grid: 65536 x 1 x 1
    block: 256 x 1 x 1
    parts:
    - name: second
      flops: 4
      instructions: 11
      reads:
        b: (-2) (-1) (0) (1) (2)
      writes:
        c: (0)
  - name: third
    at: chain.cu:32
    fuse: true
    time_us: 0
    points: 16777212
    registers: 0
    projected_us: 56.375
    bytes: 134217696
    shared_bytes: 0
    grid: 65536 x 1 x 1
    block: 256 x 1 x 1
    parts:
    - name: third
      flops: 1
      instructions: 9
      reads:
        c: (0)
      writes:
        d: (0)
