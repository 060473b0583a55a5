#!/usr/bin/env python3
"""lathe tune beside Kernel Tuner: configurations a second on a GPU, evaluations to the optimum on recorded spaces, and
how soon a vast space starts. Kernel Tuner's columns need its package, and the recordings a folder of T4 files."""

import argparse
import contextlib
import gzip
import importlib.util
import io
import itertools
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin" / "lathe"
GEMM = ROOT / "examples" / "tune" / "gemm.yaml"
HAS_PEER = importlib.util.find_spec("kernel_tuner") is not None
NEAR = 1.02
# The quick ones come first, since each later one runs only for as long as it could still be the best.
PEER_STRATEGIES = ["genetic_algorithm", "adaptive_tabu_greywolf", "pso", "simulated_annealing", "diff_evo",
                   "greedy_ils", "mls", "dual_annealing", "hybrid_vndx", "bayes_opt"]

Recording = dict[tuple[Any, ...], float]


def tune(folder: Path, *args: object) -> Any:
    done = subprocess.run([str(word) for word in [LATHE, "tune", *args, "--json", "-"]], cwd=folder, check=True,
                          stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def bench_start(folder: Path) -> None:
    (folder / "k.cl").write_text("kernel void k(global int *x) { x[0] = A + B + C + D + E + F + G + H + I > 0; }")
    space = [word for name in "ABCDEFGHI" for word in ["--param", f"{name}=1..10"]]
    space += ["--restrict", "A*B*C <= 64", "--restrict", "(C+D+E+F) % 4 == 0", "--restrict", "F*G + H*I < A*40"]
    log = folder / "start.jsonl"
    start = time.perf_counter()
    with subprocess.Popen([LATHE, "tune", "k.cl", "-a", "x=out:1", "-o", "1", "-b", "1", *space, "--evaluations", "2",
                           "--log", log], cwd=folder, stdout=subprocess.DEVNULL) as child:
        while not (log.exists() and '"run"' in log.read_text()) and child.poll() is None:
            time.sleep(0.005)
        started, peak_kib = time.perf_counter() - start, 0
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak_kib = max([peak_kib] + [int(line.split()[1]) for line in status if line.startswith("VmHWM")])
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit("the search of the vast space failed")
    print(f"10^9 points under 3 restrictions: searching after {started:.2f} s, peak memory {peak_kib / 1024:.0f} MiB")


def membership(names: list[str], points: Container[tuple[Any, ...]]) -> Callable[..., bool]:
    """A restriction for Kernel Tuner, which passes either a mapping or each value."""

    def holds(*given: Any) -> bool:
        return (tuple(given[0][name] for name in names) if len(given) == 1 else given) in points

    return holds


def peer_rate(configurations: list[dict[str, int]], size: int) -> float:
    """Kernel Tuner over these configurations, with its own defaults: NVRTC, 7 launches, each answer checked."""
    import kernel_tuner
    import numpy

    names = list(configurations[0])
    wanted = {tuple(one[name] for name in names) for one in configurations}
    values = {name: sorted({one[name] for one in configurations}) for name in names}
    generator = numpy.random.default_rng(0)
    a, b = (generator.uniform(-1, 1, (size, size)).astype(numpy.float32) for _ in "ab")
    arguments = [numpy.int32(size), a, b, numpy.zeros_like(a)]
    results, _ = kernel_tuner.tune_kernel(
        "gemm", str(GEMM.with_suffix(".cu")), (size, size), arguments, values, grid_div_x=["TILE_N"],
        grid_div_y=["TILE_M"], block_size_names=["THREADS_N", "THREADS_M"], answer=[None, None, None, a @ b],
        atol=1e-2, restrictions=membership(names, wanted), lang="nvcuda", quiet=True)
    # Only its time for each configuration counts: not its start, nor its building of the space.
    parts = ["compile", "benchmark", "verification", "framework"]
    milliseconds = {part: sum(one.get(f"{part}_time", 0) for one in results) for part in parts}
    each = ", ".join(f"{part} {total / len(results):.0f}" for part, total in milliseconds.items())
    print(f"  Kernel Tuner, ms a configuration: {each}")
    return len(results) / sum(milliseconds.values()) * 1000


def bench_rate(folder: Path, count: int, peer_count: int, size: int) -> tuple[float, float] | None:
    if not Path("/dev/nvidiactl").exists():
        print("configurations a second: skipped, as there is no NVIDIA GPU")
        return None
    os.environ.update(XDG_CACHE_HOME=str(folder / "cache"), CUDA_CACHE_DISABLE="1")
    start = time.perf_counter()
    found = tune(folder, GEMM, "-a", f"n={size}", "--strategy", "random", "--evaluations", count)
    seconds = time.perf_counter() - start
    ours = len(found["results"]) / seconds
    compile_ms = statistics.mean(one["compile_ns"] for one in found["results"]) / 1e6
    print(f"GEMM {size}^3 on {found['device']['name']}, {os.cpu_count()} cores, cold caches")
    print(f"  lathe tune: {count} in {seconds:.1f} s with start and race ({found['seconds']:.1f} s without), "
          f"{ours:.1f} a second; compiling takes {compile_ms:.0f} ms each", flush=True)
    if not HAS_PEER:
        return None
    # Compile times have a long tail, so a small sample is spread evenly over them.
    ordered = sorted(found["results"], key=lambda one: one["compile_ns"])
    sample = [ordered[int((i + 0.5) * len(ordered) / peer_count)]["configuration"] for i in range(peer_count)]
    theirs = peer_rate(sample, size)
    print(f"  Kernel Tuner: {theirs:.2f} a second over {peer_count} of them; Lathe is {ours / theirs:.1f} times that")
    return ours, theirs


def read_recording(path: Path) -> tuple[list[str], Recording]:
    results = json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())["results"]
    names = list(results[0]["configuration"])
    return names, {tuple(one["configuration"][name] for name in names):
                   one["measurements"][0]["value"] if one["invalidity"] == "correct" else math.inf for one in results}


def lathe_evaluations(folder: Path, names: list[str], times: Recording, runs: int, limit: int, ahead: int) -> float:
    slim = folder / "recording.json"
    slim.write_text(json.dumps({"results": [
        {"configuration": dict(zip(names, point)), "invalidity": "correct", "times": {"runtimes": [ms]}}
        if ms < math.inf else {"configuration": dict(zip(names, point)), "invalidity": "runtime"}
        for point, ms in times.items()]}))
    near_ms = min(times.values()) * NEAR
    counts = []
    for seed in range(runs):
        found = tune(folder, "--replay", slim, "--search-seed", seed, "--target", near_ms / 1000, "--jobs", ahead,
                     "--evaluations", limit)
        counts.append(len(found["results"]) if found["best_result"]["median_ns"] <= near_ms * 1e6 else math.inf)
    return statistics.median(counts)


class Ended(BaseException):
    """Ends a run of Kernel Tuner, whose strategies catch ordinary exceptions."""


def peer_evaluations(cache: Path, names: list[str], times: Recording, strategy: str, runs: int, limit: int,
                     to_beat: float) -> float:
    """In its simulation mode, with the strategy's default settings. Infinite if it needs more than `to_beat`."""
    import kernel_tuner
    import numpy

    values = {name: sorted({point[i] for point in times}) for i, name in enumerate(names)}
    if not cache.exists():
        entries = {",".join(map(str, point)): {**dict(zip(names, point)), "compile_time": 0, "verification_time": 0,
                                               "benchmark_time": 0,
                                               "time": ms if ms < math.inf else "RuntimeFailedConfig"}
                   for point, ms in times.items()}
        cache.write_text(json.dumps({"device_name": "recorded", "kernel_name": "k", "problem_size": 1,
                                     "objective": "time", "tune_params_keys": names, "tune_params": values,
                                     "cache": entries}))
    from kernel_tuner.runners.simulation import SimulationRunner

    near_ms, counts, plain_run = min(times.values()) * NEAR, [], SimulationRunner.run
    visited: set[tuple[Any, ...]] = set()

    def counting_run(runner: Any, points: Any, options: Any) -> Any:
        points = [tuple(point) for point in points]
        for point in points:
            visited.update([point] if point in times else [])
            if len(visited) > min(limit, to_beat):
                raise Ended(math.inf)
            if times.get(point, math.inf) <= near_ms:
                raise Ended(len(visited))
        return plain_run(runner, points, options)

    SimulationRunner.run = counting_run
    for seed in range(runs):
        random.seed(seed)
        numpy.random.seed(seed)
        visited.clear()
        try:
            with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
                warnings.simplefilter("ignore")
                kernel_tuner.tune_kernel(
                    "k", "__global__ void k() {}", 1, [], values, lang="CUDA", cache=str(cache), simulation_mode=True,
                    restrictions=membership(names, times),
                    strategy=strategy, strategy_options={"max_fevals": limit}, quiet=True)
            counts.append(math.inf)
        except Ended as end:
            counts.append(end.args[0])
        if counts.count(math.inf) > runs / 2:
            break
    SimulationRunner.run = plain_run
    return statistics.median(counts)


def bench_recordings(folder: Path, options: argparse.Namespace, rates: tuple[float, float] | None) -> None:
    paths = sorted(itertools.chain.from_iterable(Path(one).rglob("*_T4.json*") for one in options.spaces))
    if not paths:
        print("recorded spaces: skipped; name a folder of *_T4.json.gz files with --spaces or $LATHE_TUNE_SPACES")
        return
    print(f"evaluations to within 2% of the optimum, median of {options.runs} runs (inf: over {options.limit})")
    for number, path in enumerate(paths):
        names, times = read_recording(path)
        alone, ahead = (lathe_evaluations(folder, names, times, options.runs, options.limit, count)
                        for count in (1, options.ahead))
        print(f"{path.parent.name}/{path.name}: Lathe {alone:g}, or {ahead:g} with {options.ahead} compiling at once",
              flush=True)
        if not HAS_PEER or not options.strategies:
            continue
        fewest, winner = math.inf, "any strategy"
        for strategy in options.strategies.split(","):
            count = peer_evaluations(folder / f"cache{number}.json", names, times, strategy, options.runs,
                                     options.limit, fewest)
            fewest, winner = (count, strategy) if count < fewest else (fewest, winner)
        print(f"  Kernel Tuner's best: {fewest:g}, by {winner}", flush=True)
        if rates:
            ours_seconds, their_seconds = ahead / rates[0], fewest / rates[1]
            print(f"  {ours_seconds:.1f} s against {their_seconds:.1f} s: "
                  f"{their_seconds / ours_seconds:.1f} times sooner", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["start", "rate", "recordings"])
    parser.add_argument("--spaces", nargs="*", default=[one for one in [os.environ.get("LATHE_TUNE_SPACES")] if one])
    parser.add_argument("--runs", type=int, default=31, help="of each strategy on each recording")
    parser.add_argument("--limit", type=int, default=500, help="evaluations of one such run")
    parser.add_argument("--ahead", type=int, default=18, help="configurations chosen ahead, as on 16 cores")
    parser.add_argument("--strategies", default=",".join(PEER_STRATEGIES))
    parser.add_argument("--rates", type=float, nargs=2, help="configurations a second of both, from a run on a GPU")
    parser.add_argument("--count", type=int, default=300, help="configurations in the GEMM sample")
    parser.add_argument("--peer-count", type=int, default=32, help="how many of them Kernel Tuner measures")
    parser.add_argument("--size", type=int, default=2048)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rates = Path(name), options.rates
        if options.only in (None, "start"):
            bench_start(folder)
        if options.only in (None, "rate"):
            rates = bench_rate(folder, options.count, options.peer_count, options.size) or rates
        if options.only in (None, "recordings"):
            bench_recordings(folder, options, rates)


if __name__ == "__main__":
    main()
