"""What a launch and a start cost in a program that `lathe cc` built, beside a bare OpenCL program that does the same."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("LATHE_BUILD", HERE.parent / "build")).resolve()


def run(argv: list[str]) -> tuple[str, float, float]:
    """Returns the device, the microseconds for each launch, and the milliseconds of the whole process."""
    start = time.perf_counter()
    device, launch_us = subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return device, float(launch_us), 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="runs of each program, taken in turn")
    parser.add_argument("--launches", type=int, default=20000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cuda, opencl = f"{folder}/cuda", f"{folder}/opencl"
        compiler = [BUILD / "bin/lathe", "cc", "-O2"]
        subprocess.run([*compiler, HERE / "cc/launch.cu", "-o", cuda], check=True)
        subprocess.run([*compiler, HERE / "cc/launch_opencl.c", "-o", opencl, "-l:libOpenCL.so.1"], check=True)
        device = run([cuda, "1"])[0]

        def medians(launches: int, column: int) -> list[float]:
            programs = [[cuda, str(launches)], [opencl, str(launches), device, f"{folder}/kernel.bin"]]
            rounds = [[run(argv)[column] for argv in programs] for _ in range(options.rounds + 1)]
            return [statistics.median(values) for values in zip(*rounds[1:])]  # the first round warms the caches

        print(f"{device}, median of {options.rounds}\n{'':10}{'lathe cc':>12}{'OpenCL':>12}")
        ours, bare = medians(options.launches, 1)
        print(f"{'launch':10}{ours:9.2f} µs{bare:9.2f} µs   {ours / bare:.2f} times")
        ours, bare = medians(1, 2)
        print(f"{'start':10}{ours:9.1f} ms{bare:9.1f} ms   {ours - bare:+.1f} ms")


if __name__ == "__main__":
    main()
