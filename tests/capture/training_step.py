"""Steps of training a small transformer layer, then a Triton kernel in two specialisations of one name."""

import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def triton_scale(x, y, FACTOR: tl.constexpr):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + offsets, tl.load(x + offsets) * FACTOR)


layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True).cuda()
optimizer = torch.optim.AdamW(layer.parameters())
batch = torch.randn(32, 128, 512, device="cuda")
seconds = []
for step in range(int(sys.argv[1])):
    start = time.perf_counter()
    layer(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    seconds.append(time.perf_counter() - start)
print(sorted(seconds)[len(seconds) // 2])
if len(sys.argv) > 2:
    for factor in (2, 3, 2):
        triton_scale[(64,)](batch, torch.empty_like(batch), factor)
    torch.cuda.synchronize()
