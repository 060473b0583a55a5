#!/usr/bin/env python3
"""The GEMM and reduce ladders beside cuBLAS, CUB and, if they are given, the programs of Cuda-Learn-By-Practice."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")) / "bin" / "lathe"
# The suite, its rungs and baseline, the size, and the share of the baseline that the top rung should reach.
LADDERS = [("gemm", range(10), 4096, "warp_tiling", 0.85), ("reduce", range(6), 10**8, "warp_shuffle_down", 0.95)]


def our_runs(suite: str, indices: range, size: int) -> list[dict[str, Any]]:
    argv = [str(LATHE), "bench", suite, *map(str, indices), "--sizes", str(size), "--data", "normal", "--json", "-"]
    done = subprocess.run(argv, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    report = json.loads(done.stdout)
    print(f"\n{suite} at {size} on {report['device']['name']}")
    return report["sizes"][0]["kernels"]


def peer_times_ns(program: Path, size: int) -> dict[str, float]:
    """Its times, since its rates take a giga to be 2^30."""
    log = subprocess.run([str(program.resolve())], capture_output=True, text=True, check=True).stdout
    tests = [test for test in log.split("\nTest ") if re.match(rf"\d+: [mn] = {size}\b", test)]
    found = re.findall(r"Kernel: (\S+)\nCorrectness Check: Pass!\nAVG Latency = +([\d.]+) ms", "".join(tests))
    return {name: float(milliseconds) * 1e6 for name, milliseconds in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=os.environ.get("LATHE_PEER_LADDERS"),
                        help="the folder with the peer's built `gemm` and `reduce`")
    peer = parser.parse_args().peer
    if not Path("/dev/nvidiactl").exists():
        print("skipped: no NVIDIA GPU")
        return
    for suite, indices, size, top, target in LADDERS:
        runs = our_runs(suite, indices, size)
        theirs = peer_times_ns(peer / suite, size) if peer else {}
        rate, unit = ("flops_per_second", "GFLOP/s") if suite == "gemm" else ("bytes_per_second", "GB/s")
        print(f"{'kernel':30}{unit:>9}{'of library':>12}" + (f"{'peer':>9}{'over peer':>11}" if theirs else ""))
        for run in runs:
            line = f"{run['name']:30}{run[rate] / 1e9:9.0f}{run['of_baseline']:12.1%}"
            if run["name"] in theirs:
                ratio = theirs[run["name"]] / run["median_ns"]
                line += f"{run[rate] / 1e9 / ratio:9.0f}{ratio:10.2f}×"
            print(line + (f"   (target: {target:.0%})" if run["name"] == top else ""))


if __name__ == "__main__":
    main()
