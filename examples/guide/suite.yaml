lathe: 1
suite: transpose
dimensions: [rows, columns]
sizes: {gpu: [512, 2048, 8192], cpu: [128, 256, 512]}
baseline: guarded
case:
  source: transpose.cu
  defines: {TILE: 16}
  block: [TILE, TILE]
  overall: [columns, rows]
  args: {source: "random:[rows,columns]", out: "out:[columns,rows]"}
  reference: transpose.py
  work: {bytes: 8 * rows * columns}
kernels:
  - {name: guarded, kernel: guarded}
  - {name: tiled, kernel: tiled}
