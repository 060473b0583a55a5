"""Seeded random products of the kinds that real models make. The matrices are row-major."""

import random
from collections.abc import Callable
from typing import NamedTuple

WIDTHS = [512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 4096]
ALL_OPS = ["NN", "NT", "TN", "TT"]


class Shape(NamedTuple):
    kind: str
    ops: str
    m: int
    n: int
    k: int
    batches: int = 1


def layer(draw: random.Random) -> tuple[int, int]:
    """The inputs and outputs of a transformer's linear layer."""
    width = draw.choice(WIDTHS)
    return draw.choice([(width, width), (width, 3 * width), (width, 4 * width), (4 * width, width)])


def tokens(draw: random.Random) -> int:
    return draw.choice([8, 12, 16, 24, 32]) * draw.choice([128, 197, 256, 512])


def forward(draw: random.Random) -> Shape:
    inputs, outputs = layer(draw)
    return Shape("forward", "NT", tokens(draw), outputs, inputs)


def input_gradient(draw: random.Random) -> Shape:
    inputs, outputs = layer(draw)
    return Shape("input gradient", "NN", tokens(draw), inputs, outputs)


def weight_gradient(draw: random.Random) -> Shape:
    inputs, outputs = layer(draw)
    return Shape("weight gradient", "TN", outputs, inputs, tokens(draw))


def few_rows(draw: random.Random) -> Shape:
    inputs, outputs = layer(draw)
    return Shape("few rows", draw.choice(ALL_OPS), draw.choice([8, 16, 32, 48, 64, 96, 128, 256]), outputs, inputs)


def tall(draw: random.Random) -> Shape:
    """A convolution as a product, or a small layer on many points."""
    rows = draw.choice([16, 32, 64]) * draw.choice([28, 56, 64]) ** 2
    return Shape(
        "tall", draw.choice(ALL_OPS), rows, draw.choice([64, 128, 256, 512]), draw.choice([64, 256, 576, 1152])
    )


def long_k(draw: random.Random) -> Shape:
    m, n = (draw.choice([64, 128, 256, 384, 512, 768]) for _ in range(2))
    return Shape("long K", draw.choice(ALL_OPS), m, n, draw.choice([16384, 32768, 50176, 65536, 131072]))


def batched(draw: random.Random) -> Shape:
    """Attention's products, or those of a mixture of experts."""
    length, head = draw.choice([256, 512, 1024]), draw.choice([64, 128])
    heads = draw.choice([8, 12, 16]) * draw.choice([4, 8, 16])
    return draw.choice(
        [
            Shape("batched", "NT", length, length, head, heads),
            Shape("batched", draw.choice(["NN", "TN"]), length, head, length, heads),
            Shape("batched", draw.choice(ALL_OPS), length, 2048, 1024, draw.choice([8, 16])),
        ]
    )


KINDS: list[Callable[[random.Random], Shape]] = [
    forward,
    input_gradient,
    weight_gradient,
    few_rows,
    tall,
    long_k,
    batched,
]


def draw_shapes(seed: int, each_kind: int) -> list[Shape]:
    draw = random.Random(seed)
    return [kind(draw) for kind in KINDS for _ in range(each_kind)]
