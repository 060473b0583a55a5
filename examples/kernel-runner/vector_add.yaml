lathe: 1
key: bundled_with_runner/vector_add
description: Adds two arrays of bytes and a constant.
source: {cuda: vector_add.cu, opencl: vector_add.cl}
kernel: vectorAdd
required-defines: [A_LITTLE_EXTRA]
parameters:
  C: {role: out}
