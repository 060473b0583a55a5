"""What `lathe capture` costs an application on an NVIDIA GPU, how fast it writes, and how true a replay's time is.

Arguments pick among the parts: writing, replaying, overhead and training.
"""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin/lathe"
WATCHING = [LATHE, "capture", "-k", "no such kernel", "--into", "none", "--"]
ROUNDS = 3


def output_of(*words: Any) -> str:
    return subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def seconds_and_megabytes(*words: Any) -> tuple[float, float]:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def writing() -> None:
    for _ in range(ROUNDS):
        shutil.rmtree("cases", ignore_errors=True)
        alone, alone_megabytes = seconds_and_megabytes("./captured", "stream", 5)
        captured, megabytes = seconds_and_megabytes(LATHE, "capture", "-k", "accumulate", "--launch", 5, "--into", "cases", "--",
                                                    "./captured", "stream", 5)
        files = list(Path("cases/accumulate").glob("*.zst"))
        print(f"{len(files)} distinct buffers of 1 GiB take {captured - alone:.2f} s to capture: "
              f"{len(files) * 2**30 / 1e9 / (captured - alone):.2f} GB/s, as {sum(file.stat().st_size for file in files) / 1e9:.2f} GB "
              f"of files, with {megabytes - alone_megabytes:.0f} MB more resident")


def compare_replays(application: list[Any], cache: str) -> None:
    """The mean of a kernel's launches in the application, against the median of a replay."""
    listing = json.loads(output_of(LATHE, "capture", "--list", "--json", "-", "--", *application))["kernels"]
    for kernel in (kernel for kernel in listing if kernel["name"] != "fill"):
        case = next(case for case in Path("replays").glob("*/case.yaml") if kernel["symbol"] in case.read_text())
        start = time.perf_counter()
        result = json.loads(output_of(LATHE, "run", case, "--cache", cache, "--json", "-"))
        in_application = kernel["total_ns"] / kernel["launches"]
        print(f"{kernel['name'][:40]:40} {cache}: {in_application / 1000:8.2f} us in the application, "
              f"{result['time']['median_ns'] / in_application:.3f} times that in a replay, "
              f"which takes {time.perf_counter() - start:.1f} s on {result['device']['name']}")


def replaying() -> None:
    for application in (["stream", 2], ["warm"]):
        output_of(LATHE, "capture", "-k", "[!f]*", "--launch", 2, "--into", "replays", "--", "./captured", *application)
    compare_replays(["./captured", "stream", 100], "warm")
    for cache in ("warm", "cold"):
        compare_replays(["./captured", cache], cache)


def compare_watched(name: str, command: list[Any], rounds: int) -> None:
    pairs = [(float(output_of(*command)), float(output_of(*WATCHING, *command))) for _ in range(rounds)]
    alone, watched = (median(side) for side in zip(*pairs))
    print(f"{name}, not captured, takes {watched / alone:.3f} times as long ({alone:.4g} alone, {watched:.4g} watched)")


def overhead() -> None:
    compare_watched("an empty launch", ["./captured", "empty"], 5)


def training() -> None:
    if importlib.util.find_spec("triton"):
        compare_watched("a PyTorch training step", [sys.executable, ROOT / "tests/capture/training_step.py", 100], 1)


def main() -> None:
    if not Path("/dev/nvidiactl").exists() or not shutil.which("nvcc"):
        print("skipped: this needs an NVIDIA GPU and nvcc")
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chdir(folder)
        subprocess.run(["nvcc", "-arch=native", "-o", "captured", ROOT / "benchmarks/run/captured.cu", "-lcublas"], check=True)
        for part in (writing, replaying, overhead, training):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part()


if __name__ == "__main__":
    main()
