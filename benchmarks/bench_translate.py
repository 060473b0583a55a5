#!/usr/bin/env python3
"""Translated CUDA against nvcc on NVIDIA's OpenCL, and against hand-written OpenCL on a CPU. Also the cost of a launch,
of starting with a warm cache, and of translating ten times as much PTX."""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).resolve().parent / "translate"
BUILD = Path(os.environ.get("LATHE_BUILD", SOURCES.parent.parent / "build")).resolve()
LATHE = BUILD / "bin" / "lathe"
# NVIDIA's cuda-samples that time their own kernels and check their own results, with their arguments.
SAMPLES = {"matrixMul": ["-wA=1024", "-hA=1024", "-wB=1024", "-hB=1024"], "transpose": ["-dimX=2048", "-dimY=2048"],
           "BlackScholes": []}


class Timing(NamedTuple):
    seconds: float
    checksum: float


Timings = dict[str, Timing]


def run(*argv: object, **environment: str) -> str:
    return subprocess.run([str(word) for word in argv], cwd=SOURCES, env={**os.environ, **environment}, check=True,
                          stdout=subprocess.PIPE, text=True).stdout


def build(folder: Path, has_gpu: bool) -> None:
    commands = {"translated": [LATHE, "cc", "-O2", "translated.cu"], "twins": ["g++", "-O2", "twins.cpp", "-lOpenCL"]}
    if has_gpu and shutil.which("nvcc"):
        commands["native"] = ["nvcc", "-O2", "-arch=native", "translated.cu"]
    for name, command in commands.items():
        if not (folder / name).exists():
            run(*command, "-o", folder / name)


def measure(programs: list[tuple[Path, dict[str, str]]], side: int, options: argparse.Namespace) -> list[Timings]:
    """The programs take turns, and each kernel's best time counts."""
    best: list[Timings] = [{} for _ in programs]
    scope = [options.only] if len(programs) > 2 else [options.only, "without-ladders"]
    for _ in range(options.rounds):
        for timings, (program, environment) in zip(best, programs):
            for line in run(program, side, *scope, **environment).splitlines():
                name, wall, cpu, checksum = line.split()
                timing = Timing(float(cpu if options.cpu_time else wall), float(checksum))
                timings[name] = min(timing, timings.get(name, timing))
    return best


def compare(title: str, peer: Timings, ours: Timings, names: list[str]) -> bool:
    """Prints speeds as fractions of the peer's, and says whether all results agreed."""
    ratios = {name: peer[name].seconds / ours[name].seconds for name in names}
    wrong = [name for name in names if not math.isclose(peer[name].checksum, ours[name].checksum, rel_tol=1e-4)]
    if not ratios:
        return True
    print(f"\n{title}")
    for name, ratio in ratios.items():
        print(f"  {name:36}{peer[name].seconds * 1e3:10.4f} ms{ours[name].seconds * 1e3:10.4f} ms{ratio:8.2f}"
              f"{'  WRONG RESULT' if name in wrong else ''}")
    worst = min(ratios, key=ratios.__getitem__)
    mean = math.exp(sum(map(math.log, ratios.values())) / len(ratios))
    print(f"  geometric mean of {len(ratios)}: {mean:.2f}; worst: {ratios[worst]:.2f} ({worst})")
    return not wrong


def sample_timings(folder: Path, device: str) -> Timings:
    timings = {}
    for name, arguments in SAMPLES.items():
        output = run(folder.resolve() / name, *arguments, LATHE_DEVICE=device)
        for number, milliseconds in enumerate(re.findall(r"[Tt]ime *[=:] *([\d.]+) ms", output), 1):
            timings[f"{name} {number}"] = Timing(float(milliseconds) / 1e3, 0)
    return timings


def start_seconds(program: Path, device: str, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(program, 0, LATHE_DEVICE=device)
        times.append(time.perf_counter() - start)
    return min(times)


def bench_device(folder: Path, device: str, name: str, options: argparse.Namespace) -> bool:
    is_gpu = "NVIDIA" in name
    usual = {"LATHE_DEVICE": device}
    programs = [(folder / "twins", usual), (folder / "translated", usual)]
    if is_gpu and (folder / "native").exists():
        programs += [(folder / "native", {}), (folder / "translated", {**usual, "LATHE_PLAIN_OPENCL": "1"})]
    twins, ours, *more = measure(programs, options.side or (4096 if is_gpu else 1024), options)
    print(f"\n{name}")
    with_warps = [kernel for kernel in twins if kernel.startswith(("shuffle", "vote"))]
    plain = [kernel for kernel in twins if kernel not in with_warps and kernel != "empty"]
    agreed = [compare("Plain kernels: hand-written OpenCL, translated, speed", twins, ours, plain),
              compare("Kernels with shuffles and votes: hand-written OpenCL, translated, speed", twins, ours, with_warps)]
    if more:
        everything = [kernel for kernel in ours if kernel != "empty"]
        agreed += [compare("nvcc, translated, speed", more[0], ours, everything),
                   compare("nvcc, translated to plain OpenCL 1.2, speed", more[0], more[1], everything)]
    if is_gpu and options.samples:
        native, translated = (sample_timings(built, device) for built in options.samples)
        compare("cuda-samples: nvcc, translated, speed", native, translated, list(native))
    if "empty" in ours:
        print(f"\nA launch: {ours['empty'].seconds * 1e6:.2f} us, bare OpenCL {twins['empty'].seconds * 1e6:.2f} us")
        bare, warm = (start_seconds(program, device, 2 * options.rounds) for program, _ in programs[:2])
        print(f"Starting with a warm cache: {warm * 1e3:.0f} ms, bare OpenCL {bare * 1e3:.0f} ms")
    return all(agreed)


def bench_scaling() -> None:
    print("\nTranslating one kernel: PTX, time, memory")
    print(run(BUILD / "tests" / "translate_test_growth", "report"), end="")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="one device, such as opencl:1:0; otherwise every OpenCL device")
    parser.add_argument("--side", type=int, help="of the square that each buffer is: a power of two from 256")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the kernels that have this in their names")
    parser.add_argument("--cpu-time", action="store_true", help="use processor time, for a CPU that others share")
    parser.add_argument("--programs", type=Path, help="a folder in which to keep the built programs")
    parser.add_argument("--samples", type=Path, nargs=2, metavar=("NVCC", "LATHE"),
                        help=f"two folders with {', '.join(SAMPLES)} of cuda-samples, as each compiler built them")
    options = parser.parse_args()
    devices = dict(re.findall(r"^(opencl:\d+:\d+)\s+(.*)$", run(LATHE, "devices"), re.MULTILINE))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.programs or Path(scratch)).resolve()
        build(folder, any("NVIDIA" in name for name in devices.values()))
        agreed = [bench_device(folder, device, name, options) for device, name in devices.items()
                  if options.device in (None, device)]
    if not options.only:
        bench_scaling()
    return 0 if agreed and all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
