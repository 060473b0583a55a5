"""What `lathe capture` costs an application on an NVIDIA GPU, how fast it writes, and how true a replay's time is."""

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
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin/lathe"
WATCHING = [LATHE, "capture", "-k", "no such kernel", "--into", "none", "--"]


def output_of(*words: Any) -> str:
    return subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def seconds_and_megabytes(*words: Any) -> tuple[float, float]:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def writing() -> None:
    alone, alone_megabytes = seconds_and_megabytes("./streaming")
    captured, megabytes = seconds_and_megabytes(LATHE, "capture", "-k", "accumulate", "--launch", "5", "--into", "cases", "--", "./streaming")
    files = list(Path("cases/accumulate").glob("*.zst"))
    print(f"{len(files)} distinct buffers of 1 GiB take {captured - alone:.2f} s to capture: {len(files) * 2**30 / 1e9 / (captured - alone):.2f} GB/s, "
          f"as {sum(file.stat().st_size for file in files) / 1e9:.2f} GB of files, with {megabytes - alone_megabytes:.0f} MB more resident")
    listed = json.loads(output_of(LATHE, "capture", "--list", "-k", "accumulate", "--json", "-", "--", "./streaming"))["kernels"][0]
    result = json.loads(output_of(LATHE, "run", "cases/accumulate/case.yaml", "--cache", "warm", "--json", "-"))
    in_application = listed["total_ns"] / listed["launches"]
    print(f"on {result['device']['name']} the launch takes {in_application / 1000:.1f} us in the application, "
          f"and {result['time']['median_ns'] / in_application:.3f} times that in a replay")


def overhead() -> None:
    applications = {"an empty launch": ["./streaming", "launches"]}
    if importlib.util.find_spec("triton"):
        applications["a PyTorch training step"] = [sys.executable, str(ROOT / "tests/capture/training_step.py"), "100"]
    for name, command in applications.items():
        alone, watched = float(output_of(*command)), float(output_of(*WATCHING, *command))
        print(f"{name}, not captured, takes {watched / alone:.3f} times as long ({alone:.4g} alone, {watched:.4g} watched)")


def main() -> None:
    if not Path("/dev/nvidiactl").exists() or not shutil.which("nvcc"):
        print("skipped: this needs an NVIDIA GPU and nvcc")
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chdir(folder)
        subprocess.run(["nvcc", "-arch=native", "-o", "streaming", ROOT / "benchmarks/run/streaming.cu"], check=True)
        for part in (writing, overhead):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part()


if __name__ == "__main__":
    main()
