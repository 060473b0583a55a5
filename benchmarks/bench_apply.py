"""What `lathe apply` costs an application on an NVIDIA GPU, and what the whole loop gains.

Arguments pick among the parts: launches, graphs, steps, decoding and eager.
"""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
HERE = ROOT / "benchmarks/apply"
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin/lathe"
DECODE = [sys.executable, HERE / "decode.py"]
SILU = ["-s", HERE / "silu.cu", "-k", "silu", "-b", "128", "-o", "22528/PER_THREAD"]
ROUNDS, SLOW_ROUNDS = 5, 2
EAGER_PAIRS = 3

Word = str | Path


def run(*words: Word) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, check=True)


def launches() -> None:
    """One run of `apply` starts the application with and without the hooks, in turn."""
    run(LATHE, "capture", "-k", "replaced", "--launch", "1", "--into", "first", "--", "./launches", "once")
    turns = "env -u LD_PRELOAD ./launches; ./launches;" * ROUNDS
    lines = run(LATHE, "apply", "first/replaced", HERE / "launches.cu", "--", "sh", "-c", turns).stdout.splitlines()

    for column, name in enumerate(("a launch that is not replaced", "a replaced launch")):
        alone, applied = (median(float(line.split()[column]) for line in lines[side::2]) for side in (0, 1))
        print(f"{name} costs the host {applied - alone:+.3f} us ({alone:.3f} alone, {applied:.3f} under apply)")


def graphs() -> None:
    """One node in ten is replaced by the same kernel."""
    run(LATHE, "capture", "-k", "replaced", "--launch", "1", "--into", "node", "--", "./launches", "once")
    turns = "env -u LD_PRELOAD ./launches graph; ./launches graph;" * SLOW_ROUNDS
    times = run(LATHE, "apply", "node/replaced", HERE / "launches.cu", "--", "sh", "-c", turns).stdout.split()

    alone, applied = (min(map(float, times[side::2])) for side in (0, 1))
    print(f"a node of a graph takes {applied - alone:+.3f} us ({alone:.3f} alone, {applied:.3f} under apply)")


def steps() -> None:
    start = time.perf_counter()
    run("./launches", "steps")
    middle = time.perf_counter()
    run(LATHE, "capture", "--step", "--into", "cases", "--", "./launches", "steps")
    print(f"capturing a step of 1,000 launches adds {time.perf_counter() - middle - (middle - start):.2f} s")


def step_times(errors: str) -> list[float]:
    return [float(figure) for figure in re.findall(r"^step: (\S+) us", errors, re.MULTILINE)]


def decoding() -> None:
    run(LATHE, "capture", "-k", "*silu*", "--into", "cases", "--", *DECODE)
    run(LATHE, "tune", "cases/elementwise_kernel", *SILU, "-P", "PER_THREAD=1,2,4", "--save-case", "best.yaml")

    start = time.perf_counter()
    run(LATHE, "apply", "best.yaml", "--", "true")
    print(f"checking and probing the replacement takes {time.perf_counter() - start:.1f} s the first time")

    turns = 'env -u LD_PRELOAD "$@"; "$@";' * SLOW_ROUNDS
    done = run(LATHE, "apply", "best.yaml", "--", "sh", "-c", turns, "sh", *DECODE)
    times = step_times(done.stderr)
    before, after = min(times[::2]), min(times[1::2])
    tokens = "the same" if len(set(done.stdout.split())) == 1 else "other"
    print(
        f"a decoding step under a graph takes {after / before:.3f} times as long ({before} us alone), with {tokens} tokens"
    )


def eager() -> None:
    """None of the model's kernels is replaced."""
    run(LATHE, "capture", "-k", "replaced", "--launch", "1", "--into", "idle", "--", "./launches", "once")
    print(run(LATHE, "apply", "idle", "--", sys.executable, HERE / "take_turns.py", str(EAGER_PAIRS)).stdout, end="")


def main() -> None:
    if not Path("/dev/nvidiactl").exists() or not shutil.which("nvcc"):
        print("skipped: this needs an NVIDIA GPU and nvcc")
        return

    parts = [launches, graphs, steps] + ([decoding, eager] if importlib.util.find_spec("torch") else [])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run("nvcc", "-arch=native", "-o", "launches", HERE / "launches.cu")
        for part in parts:
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part()


if __name__ == "__main__":
    main()
