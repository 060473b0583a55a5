"""Trains a small transformer in plain FP32 PyTorch, and prints its losses and its time for a step as JSON.

The text is Python's own library, read as bytes.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, layers: int, width: int, length: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(256, width)
        self.positions = nn.Parameter(0.02 * torch.randn(length, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(length))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embedding(tokens) + self.positions
        for layer in self.layers:
            x = layer(x, self.mask, is_causal=True)
        return self.head(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--length", type=int, default=512)
    parser.add_argument("--pieces", type=int, default=1, help="run a batch in pieces, which takes other kernels")
    parser.add_argument("--tf32", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(1)
    torch.backends.cuda.matmul.allow_tf32 = options.tf32
    sources = sorted(Path(argparse.__file__).parent.glob("*.py"))
    text = torch.frombuffer(bytearray(b"".join(path.read_bytes() for path in sources)), dtype=torch.uint8).cuda().long()
    starts = torch.randint(len(text) - options.length - 1, (options.steps, options.batch, 1)).cuda()
    model = Model(options.layers, options.width, options.length).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    losses, seconds = [], []
    for start in starts:
        began = time.perf_counter()
        optimizer.zero_grad()
        total = torch.zeros((), device="cuda")
        for piece in text[start + torch.arange(options.length + 1, device="cuda")].chunk(options.pieces):
            loss = nn.functional.cross_entropy(model(piece[:, :-1]).flatten(0, 1), piece[:, 1:].flatten())
            (loss / options.pieces).backward()
            total += loss.detach() / options.pieces
        optimizer.step()
        losses.append(total.item())
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"losses": losses, "step_ms": 1e3 * statistics.median(seconds[len(seconds) // 4 :])}))


if __name__ == "__main__":
    main()
