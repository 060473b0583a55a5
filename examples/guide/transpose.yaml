lathe: 1
source: transpose.cu
defines: {TILE: 16}
block: [TILE, TILE]
overall: [columns, rows]
args: {rows: 512, columns: 768, source: "random:[rows,columns]", out: "out:[columns,rows]"}
reference: transpose.py
work: {bytes: 8 * rows * columns}
