lathe: 1
description: A small space, which takes some seconds on any OpenCL device.
source: transpose.cl
block: [TILE, ROWS]
grid: [n / TILE, n / TILE]
args: {n: 1024, in: "random:[n,n]", out: "out:[n,n]"}
work: {bytes: 8*n*n}
tune:
  params: {TILE: [8, 16, 32, 64], ROWS: [8, 4, 16], PADDING: [0, 1]}
  restrict: [ROWS <= TILE, n % TILE == 0]
