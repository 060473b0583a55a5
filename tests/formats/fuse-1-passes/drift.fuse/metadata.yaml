# You may edit: the device, a region's steps (1, or 2 to fuse two steps of its loop), and a launch's fuse, time_us
# (0: not measured), points and registers (0: not known). The rest only describes.
lathe: 1
source_hash: e9064b58d5ee5eb9cc15159ae99fb327
sources: [../drift.cu]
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
  steps: 2
  arrays:
    b: 2-D float, needed afterwards
    a: 2-D float, needed afterwards
  launches:
  - name: drift
    at: drift.cu:15
    fuse: true
    time_us: 0
    points: 16764930
    registers: 0
    projected_us: 61.0
    bytes: 134119440
    shared_bytes: 0
    grid: 128 x 4096 x 1
    block: 32 x 1 x 1
    parts:
    - name: drift
      flops: 3
      instructions: 16
      writes:
        b: (0,0)
      reads:
        a: (-1,0) (1,0) (0,-1)
  - name: drift_2
    at: drift.cu:15
    fuse: true
    time_us: 0
    points: 16764930
    registers: 0
    projected_us: 61.0
    bytes: 134119440
    shared_bytes: 0
    grid: 128 x 4096 x 1
    block: 32 x 1 x 1
    parts:
    - name: drift_2
      flops: 3
      instructions: 16
      reads:
        b: (-1,0) (1,0) (0,-1)
      writes:
        a: (0,0)
