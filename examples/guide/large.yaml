lathe: 1
source: large.cu
block: [32, 32]
grid: [n / 32, n / 32]
args: {n: 8192, source: "random:[n,n]", out: "out:[n,n]"}
reference: transpose.py
