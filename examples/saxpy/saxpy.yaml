lathe: 1
source: saxpy.cu
block: 256
overall: n
args: {n: 1<<24, a: 2, x: "random:n", y: "random:n"}
reference: saxpy_reference.c
work: {flops: 2*n, bytes: 12*n}
