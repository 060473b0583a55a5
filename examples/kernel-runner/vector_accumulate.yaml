lathe: 1
key: bundled_with_runner/vector_accumulate
description: Adds an array of bytes and a constant into another, whose size gives the length and the grid.
source: {cuda: vector_accumulate.cu, opencl: vector_accumulate.cl}
kernel: vectorAccumulate
defines: {A_LITTLE_EXTRA: 1}
block: 256
overall: length
args:
  length: bytes(A)
parameters:
  A: {role: in-out, aliases: [accumulator], bytes: length}
  B: {bytes: length}
  length: {aliases: [size, num_elements, nelements]}
