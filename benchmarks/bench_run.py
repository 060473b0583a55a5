"""The cost and the accuracy of `lathe run`, `kernel-runner` and `lathe compare` on an NVIDIA GPU."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin"
SPIN = ROOT / "benchmarks/run/spin.cu"
GIB = 1 << 30

Command = list[Any]


def lathe_json(*words: Any) -> dict[str, Any]:
    return json.loads(subprocess.run([BIN / "lathe", *map(str, words), "--json", "-"], stdout=subprocess.PIPE, check=True).stdout)


def race(commands: dict[str, Command], rounds: int) -> dict[str, float]:
    """Runs the commands in turn, after a round to fill the caches, and prints each one's median time and peak memory."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    resident_kib = {}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            for old in Path().glob("*.out"):
                old.unlink()
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL).pid, 0)
            seconds[name].append(time.perf_counter() - start)
            resident_kib[name] = usage.ru_maxrss
            if status:
                raise SystemExit(f"{name} failed")
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"  {name:58}{median:7.3f} s {resident_kib[name] * 1024 / 1e6:6.0f} MB")
    return medians


def vector_add(program: Path | str, length: int) -> Command:
    return [program, "--cuda", "-K", "bundled_with_runner/vector_add", "-s", ROOT / "examples/kernel-runner/vector_add.cu", "-b", 256,
            "-o", length, "-a", f"A=a,B=b,length={length}", "--arg-size", f"C={length}", "-DA_LITTLE_EXTRA=2"]


def timer(_: argparse.Namespace) -> None:
    result = lathe_json("run", SPIN, "-k", "spin", "-a", "nanoseconds=10000", "-b1", "-g1")
    print(f"on {result['device']['name']}, a spin of 10 us reads {result['time']['median_ns'] / 1000:.2f} us ({result['time']['method']})")


def tiny(options: argparse.Namespace) -> None:
    subprocess.run(["nvcc", "-cudart", "none", "-o", "context_only", ROOT / "benchmarks/run/context_only.c", "-lcuda"], check=True)
    Path("a").write_bytes(b"abc")
    Path("b").write_bytes(b"\3\3\3")
    commands = {"kernel-runner": vector_add(BIN / "kernel-runner", 3), "context only": ["./context_only"],
                "context only, with one queue as Lathe asks for": ["env", "CUDA_DEVICE_MAX_CONNECTIONS=1", "./context_only"]}
    print("a tiny cached kernel:")
    medians = race({**commands, **({"gpu-kernel-runner": vector_add(options.peer, 3)} if options.peer else {})}, options.rounds + 2)
    print(f"  ratio to context only: {medians['kernel-runner'] / medians['context only']:.2f}")


def large(options: argparse.Namespace) -> None:
    for name in "ab":
        block = os.urandom(1 << 20)
        with open(name, "wb") as file:
            file.writelines([block] * (GIB >> 20))
    run = [BIN / "lathe", "run", ROOT / "examples/kernel-runner/vector_add.cu", "-a", f"A=a,B=b,C=out:length,length={GIB}", "-b256", "-olength",
           "-DA_LITTLE_EXTRA=2", "--output", "C=C.out"]
    print("three 1 GiB buffers, file to file:")
    medians = race({"kernel-runner": vector_add(BIN / "kernel-runner", GIB), **({"gpu-kernel-runner": vector_add(options.peer, GIB)} if options.peer else {})}, options.rounds)
    if options.peer:
        print(f"  ratio: {medians['kernel-runner'] / medians['gpu-kernel-runner']:.2f}")
    medians = race({"lathe run -n 1, with every check": [*run, "-n1"], "kernel-runner -t": [*vector_add(BIN / "kernel-runner", GIB), "-t"]}, options.rounds)
    print(f"  ratio: {medians['lathe run -n 1, with every check'] / medians['kernel-runner -t']:.2f}")


def watch(_: argparse.Namespace) -> None:
    source = Path("watched.cu")
    text = (ROOT / "examples/saxpy/saxpy.cu").read_text()
    source.write_text(text)
    delays = []
    with subprocess.Popen([BIN / "lathe", "run", source, "-a", "n=1e6,a=2,x=random:n,y=random:n", "-b256", "-on", "--watch"],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as watcher:
        assert watcher.stdout
        for _edit in range(5):
            next(line for line in watcher.stdout if line.startswith("watching"))
            start = time.perf_counter()
            source.write_text(text.replace("+ y[i]", f"+ y[i] + {time.time() % 1000}f"))
            next(line for line in watcher.stdout if line.startswith("  time"))
            delays.append(time.perf_counter() - start)
        watcher.kill()
    print(f"--watch shows a figure {statistics.median(delays):.3f} s after a save (at worst {max(delays):.3f} s)")


def compare(options: argparse.Namespace) -> None:
    def write_case(name: str, length: int) -> float:
        Path(name).write_text(f"source: {SPIN}\nkernel: chain\nargs: {{length: {length}, y: 'out:128*device.sms'}}\nblock: 128\ngrid: device.sms\n")
        return lathe_json("run", name)["time"]["median_ns"]

    length = round(40000 * 1e5 / write_case("a.yaml", 40000) / 800) * 800
    time_ns = write_case("a.yaml", length)
    slower = write_case("b.yaml", length * 102 // 100) / time_ns
    with ThreadPoolExecutor(options.jobs) as pool:
        same = list(pool.map(lambda _: lathe_json("compare", "a.yaml", "a.yaml")["significant"], range(options.comparisons)))
        found = list(pool.map(lambda _: lathe_json("compare", "a.yaml", "b.yaml")["faster"] == "a", range(options.comparisons)))
    print(f"of {options.comparisons} comparisons of a {time_ns / 1000:.0f} us kernel with itself, {sum(same)} claim a difference; "
          f"a true difference of {100 * (slower - 1):.1f}% is found in {sum(found)}")


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {part.__name__: part for part in (timer, tiny, large, watch, compare)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--peer", type=lambda path: Path(path).resolve(), default=os.environ.get("GPU_KERNEL_RUNNER"), help="gpu-kernel-runner's program")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=4, help="comparisons at once; they take turns to time")
    options = parser.parse_args()
    if not Path("/dev/nvidiactl").exists() or not shutil.which("nvcc"):
        print("skipped: this needs an NVIDIA GPU and nvcc")
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chdir(folder)
        for name in options.parts:
            PARTS[name](options)


if __name__ == "__main__":
    main()
