"""`lathe apply --blas` beside cuBLAS and cuBLASLt: seeded random products, and a PyTorch training step."""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any, NamedTuple

from blas.shapes import Shape, draw_shapes

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("LATHE_BUILD", HERE.parent / "build")).resolve()
UNDER_LATHE = [BUILD / "bin/lathe", "apply", "--blas", "--"]
NVCC = shutil.which("nvcc", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"]))
PARTS = ["fp32", "positive", "complex", "bf16", "step", "loss"]


class Result(NamedTuple):
    """The peer's figures are the better of cuBLAS's and cuBLASLt's."""

    shape: Shape
    peer_microseconds: float
    microseconds: float
    peer_error: float
    error: float
    is_taken: bool

    @property
    def speedup(self) -> float:
        return self.peer_microseconds / self.microseconds


def build_products(folder: Path) -> Path:
    program = folder / "products"
    options = [
        "-std=c++17",
        "-O2",
        "-gencode=arch=compute_90a,code=sm_90a",
        "--split-compile=0",
        "-lcublas",
        "-lcublasLt",
    ]
    subprocess.run([str(NVCC), *options, "-I", BUILD / "include", HERE / "blas/products.cu", "-o", program], check=True)
    return program


def measure(program: Path, type_name: str, shapes: Sequence[Shape]) -> list[Result]:
    lines = "".join(f"{type_name} {s.ops} {s.m} {s.n} {s.k} {s.batches}\n" for s in shapes)
    environment = {**os.environ, "LATHE_BLAS_REPORT": "0"}
    done = subprocess.run(
        [*UNDER_LATHE, program], input=lines, stdout=subprocess.PIPE, text=True, env=environment, check=True
    )

    results = []
    for shape, line in zip(shapes, done.stdout.splitlines()):
        cublas, cublas_error, lt, lt_error, ours, error, is_taken = map(float, line.split())
        results.append(Result(shape, min(cublas, lt), ours, min(cublas_error, lt_error), error, bool(is_taken)))
    return results


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_results(title: str, results: list[Result]) -> None:
    print(f"\n{title}\n")
    print_row("Kind", "Product", "Peer, µs", "Lathe, µs", "Speed-up", "Peer's error", "Error", "Ran on")
    print_row(*["---"] * 8)
    for r in results:
        product = f"{r.shape.ops} {r.shape.batches}×({r.shape.m}×{r.shape.n}×{r.shape.k})"
        figures = [f"{r.peer_microseconds:.1f}", f"{r.microseconds:.1f}", f"{r.speedup:.2f}×"]
        print_row(
            r.shape.kind,
            product,
            *figures,
            f"{r.peer_error:.1e}",
            f"{r.error:.1e}",
            "Lathe" if r.is_taken else "cuBLAS",
        )

    print()
    print_row("Kind", "Shapes", "Left to cuBLAS", "Geometric mean", "Least", "Most", "Largest error over the peer's")
    print_row(*["---"] * 7)
    kinds = [(kind, list(group)) for kind, group in groupby(results, lambda result: result.shape.kind)]
    for kind, group in [*kinds, ("all", results)]:
        speedups = [result.speedup for result in group]
        figures = [f"{summary(speedups):.2f}×" for summary in (geometric_mean, min, max)]
        worst_error = max(result.error / result.peer_error for result in group)
        print_row(kind, len(group), sum(not result.is_taken for result in group), *figures, f"{worst_error:.2f}")


def train(*options: str, under_lathe: bool = False) -> dict[str, Any]:
    command = [*(UNDER_LATHE if under_lathe else []), sys.executable, HERE / "blas/train.py", *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def time_step() -> None:
    plain, ours = train()["step_ms"], train(under_lathe=True)["step_ms"]
    print(f"\nA training step: {plain:.1f} ms, and {ours:.1f} ms under Lathe: {plain / ours:.2f}×")


def compare_losses() -> None:
    plain = train("--steps=200")["losses"]
    others = {
        "FP32 with each batch in two pieces": train("--steps=200", "--pieces=2"),
        "Lathe": train("--steps=200", under_lathe=True),
        "TF32": train("--steps=200", "--tf32"),
    }
    print(f"\nIn 200 steps of plain FP32 the loss goes from {plain[0]:.3f} to {plain[-1]:.3f}. Distance from that run:")
    for name, run in others.items():
        distances = [abs(a - b) for a, b in zip(plain, run["losses"])]
        print(f"  {name}: mean {mean(distances):.1e}, largest {max(distances):.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--each-kind", type=int, default=8, metavar="COUNT", help="shapes of each of the 7 kinds")
    options = parser.parse_args()
    if not Path("/dev/nvidiactl").exists() or not NVCC:
        print("skipped: no NVIDIA GPU, or no nvcc")
        return

    shapes = draw_shapes(options.seed, options.each_kind)
    squares = [Shape(f"{side}³", "NN", side, side, side) for side in (4096, 8192)]
    tables = {
        "fp32": ("f32", shapes),
        "positive": ("f32+", shapes),
        "complex": ("c32", squares),
        "bf16": ("bf16", shapes),
    }
    wanted = [name for name in tables if name in options.only]
    with tempfile.TemporaryDirectory() as scratch:
        if wanted:
            program = build_products(Path(scratch))
            for name in wanted:
                print_results(name, measure(program, *tables[name]))

    for name, part in (("step", time_step), ("loss", compare_losses)):
        if name in options.only and importlib.util.find_spec("torch"):
            part()
        elif name in options.only:
            print(f"{name} skipped: no PyTorch")


if __name__ == "__main__":
    main()
