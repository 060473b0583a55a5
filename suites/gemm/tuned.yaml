lathe: 1
tuned:
- kernel: warp_tiling
  device: NVIDIA H200
  route: cuda
  size: 4096
  parameters:
    TILE_M: 64
    TILE_N: 256
    DEPTH: 16
    WARP_M: 64
    WARP_N: 64
    LANES_N: 8
    RESIDENT: 2
