lathe: 1
key: samples/case-1
description: A case of format 1. Its expected values pin those of the generators.
source: {opencl: kernel.cl}
kernel: blend
defines: {SCALE: 2, BARE: }
derived-defines: [COUNT=len(x)]
required-defines: [SCALE]
options: [-cl-mad-enable]
block: [2, 1]
overall: n
let: {n: 4}
args:
  x: "random:[2,2]:1:2"
  y: normal:n
  order: perm:n
  shift: {x: 0.5, y: 0}
  out: out:n
parameters:
  x: {aliases: [first], bytes: 4*n, type: f32}
require: [n % 2 == 0]
expect: {out: [3.8411949, 2.8079069, 4.465205, 3.2678814]}
rtol: 1e-6
check: {out: i < n}
work: {flops: 3*n}
seed: 7
samples: 2
cache: warm
timeout: 60
