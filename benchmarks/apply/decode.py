"""Greedy decoding with a small Llama-like model, under a CUDA graph unless an argument says "eager".

It knows nothing of Lathe. It prints a digest of its tokens, and on standard error the median time of a step. With
"turns", each line of input asks for a few steps instead, and is answered with their median time in microseconds.
"""

from __future__ import annotations

import hashlib
import os
import statistics
import sys
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH, WIDTH, HEADS, HIDDEN, LAYERS, WORDS, CONTEXT = 16, 512, 8, 1408, 8, 8192, 256
STEPS_IN_A_TURN = 5


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down = nn.Linear(WIDTH, 2 * HIDDEN, bias=False), nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Tensor, cache: Tensor, position: Tensor, mask: Tensor) -> Tensor:
        q, k, v = self.qkv(self.first_norm(x)).view(BATCH, 1, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        cache[0].index_copy_(2, position, k)
        cache[1].index_copy_(2, position, v)
        attended = functional.scaled_dot_product_attention(q, cache[0], cache[1], mask)
        x = x + self.mix(attended.transpose(1, 2).reshape(BATCH, 1, WIDTH))

        gate, value = self.up(self.second_norm(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * value)


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    embedding, head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
    layers = [Layer() for _ in range(LAYERS)]
    caches = torch.zeros(LAYERS, 2, BATCH, HEADS, CONTEXT, WIDTH // HEADS)
    tokens, position, places = torch.randint(WORDS, (BATCH, 1)), torch.tensor([0]), torch.arange(CONTEXT)

    def decode() -> None:
        x, mask = embedding(tokens), (places <= position).view(1, 1, 1, -1)
        for layer, cache in zip(layers, caches):
            x = layer(x, cache, position, mask)
        tokens.copy_(head(x).argmax(-1))
        position.add_(1)

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        decode()
    torch.cuda.synchronize()
    step = decode
    if "eager" not in sys.argv:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            decode()
        step = graph.replay

    digest = hashlib.sha256()

    def median_microseconds(step_count: int) -> float:
        seconds = []
        for _ in range(step_count):
            start = time.perf_counter()
            step()
            digest.update(str(tokens.tolist()).encode())
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds) * 1e6

    if "turns" in sys.argv:
        # Cores differ in speed by more than what is measured, so all who take turns use the same one.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        for _ in sys.stdin:
            position.zero_()
            print(median_microseconds(STEPS_IN_A_TURN), flush=True)
    else:
        print(f"step: {median_microseconds(CONTEXT - 1):.1f} us", file=sys.stderr)
        print(digest.hexdigest())


if __name__ == "__main__":
    main()
