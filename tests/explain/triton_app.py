"""Launches Triton kernels for gpu_explain.py to capture."""

import torch
import triton
import triton.language as tl


@triton.jit
def gather_column(source, out, stride, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + rows * stride)  # the strided load
    tl.store(out + rows, values * 2)


@triton.jit
def product(a, b, c, N: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    along = tl.arange(0, DEPTH)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, N, DEPTH):
        left = tl.load(a + rows[:, None] * N + (k + along)[None, :])
        right = tl.load(b + (k + along)[:, None] * N + columns[None, :])
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * N + columns[None, :], sums.to(tl.float16))


if __name__ == "__main__":
    source, out = torch.rand(8 << 21, device="cuda"), torch.empty(1 << 21, device="cuda")
    gather_column[(len(out) // 1024,)](source, out, 8, BLOCK=1024)

    a, b, c = (torch.rand(2048, 2048, device="cuda", dtype=torch.float16) for _ in range(3))
    product[(16, 16)](a, b, c, N=2048, TILE=128, DEPTH=64, num_warps=8)
    torch.cuda.synchronize()
