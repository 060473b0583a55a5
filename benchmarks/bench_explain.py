"""The accuracy and the speed of `lathe explain`.

counts   sectors and bank conflicts beside ncu's counters (needs an NVIDIA GPU whose counters may be read)
planted  whether each cause of explain/planted.cu comes first, at its line, and on a GPU whether its change is faster
ladders  the first cause of each rung of the GEMM and the reduction
guide    each version of the transpose in docs/guide.md
offline  the time with no GPU, for a 4096^3 GEMM
speed    the time beside `ncu --set full`

--corpus NAME=FOLDER names a checkout of karpathy/llm.c (llm.c) or NVIDIA/cuda-samples (cuda-samples), whose kernels
public/kernels.txt lists.
"""

import argparse
import csv
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_public import HERE, LATHE, entries

PLANTED = HERE / "explain" / "planted.cu"
SUITES = HERE.parent / "suites"
HAS_GPU = Path("/dev/nvidiactl").exists()
NCU = ["ncu", "--clock-control", "none"]
TOLERANCE = 0.02
KERNELS_AT_ONCE = 5

# Each rung with its block and the side of its tile, and the kinds of cause that a later rung removes.
GEMM_RUNGS = [
    ("naive", "32,32", 32, {"uncoalesced", "reuse"}),
    ("global_memory_coalescing", "32,32", 32, {"reuse", "narrow"}),
    ("shared_memory_cache_blocking", "32,32", 32, {"reuse", "narrow"}),
    ("1D_block_tiling", "512", 64, {"reuse", "narrow", "bank-conflict"}),
    ("2D_block_tiling", "256", 128, {"reuse", "narrow", "bank-conflict", "uncoalesced"}),
    ("vectorized_2D_block_tiling", "256", 128, {"reuse", "bank-conflict", "tail"}),
    ("double_buffering", "256", 128, {"reuse", "bank-conflict", "tail"}),
    ("bank_conflict_avoiding", "256", 128, {"reuse", "tail"}),
]
# Each rung with the values that one of its blocks adds.
REDUCE_RUNGS = [
    ("baseline", 256, {"narrow", "barrier", "reuse"}),
    ("shared_memory", 256, {"narrow", "barrier"}),
    ("multiple_add", 1024, {"narrow", "barrier"}),
    ("warp_unrolling", 1024, {"narrow", "barrier"}),
]

# Slower public kernels, which take the flags of one in the list.
SIBLINGS = {"transposeNoBankConflicts": ["transposeNaive", "transposeCoalesced"]}
GUIDE_VERSIONS = [["direct"], ["tiled<32>"], ["tiled<33>"], ["wide", "-b", "8,32"]]

METRICS = {
    "sectors": [
        "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
        "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    ],
    "conflicts": [
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
    ],
    "cycles": [
        "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
        "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
    ],
    "wavefronts": ["memory_l1_wavefronts_shared"],
    "ideal": ["memory_l1_wavefronts_shared_ideal"],
    "instructions": ["smsp__inst_executed.sum"],
}

# One process launches several cases, once each, since ncu takes seconds to start.
LAUNCHER = """
import sys
from lathe._cases import CaseWriter, as_source
from lathe._problems import Entry
from lathe._running import execute
from lathe._session import Session
for case in sys.argv[1:]:
    with Session() as session:
        entry = Entry(CaseWriter(session.server).write(as_source(case)), 0)
        execute(session, [entry], "once", in_process=True)
"""


@dataclass
class Kernel:
    name: str
    words: list[str]
    is_public: bool = False


def explain(words: list[str], **environment: str) -> dict[str, Any]:
    command = [str(LATHE), "explain", *words, "--quick", "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment})
    explanation: dict[str, Any] = json.loads(done.stdout or "{}")
    if done.returncode:
        print(f"{' '.join(words)}\n{done.stderr}", file=sys.stderr)
    return explanation


def planted_kernels() -> list[tuple[Kernel, list[str]]]:
    """Each with the flags that make the advised change."""
    kernels = []
    for line in PLANTED.with_suffix(".txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue

        own, _, change = line.partition("=>")
        name, *flags = own.split()
        changed = dict(zip(flags[::2], flags[1::2])) | dict(zip(change.split()[::2], change.split()[1::2]))
        start = [str(PLANTED), "-k", name]
        fixed = [*start, *(word for pair in changed.items() for word in pair), "-D", "FIXED=1"]
        kernels.append((Kernel(name, start + flags), fixed))
    return kernels


def public_kernels(corpora: dict[str, str]) -> list[Kernel]:
    kernels = []
    for corpus, file, *flags in entries():
        if corpus in corpora and not file.endswith(".cl"):
            folder = Path(corpora[corpus]).resolve()
            own = [word.format(corpus=folder) for word in flags[: flags.index("--reference")]]
            name = own[own.index("-k") + 1] if "-k" in own else Path(file).stem
            for each in [name, *SIBLINGS.get(name, [])]:
                words = [each if word == name else word for word in own]
                kernels.append(Kernel(each, [str(folder / file), *words], is_public=True))
    return kernels


def gemm_rung(name: str, block: str, tile: int, size: int) -> Kernel:
    values = f"M={size},N={size},K={size},A=random:M*K,B=random:K*N,C=out:M*N"
    return Kernel(name, [str(SUITES / "gemm" / f"{name}.cu"), "-a", values, "-b", block, "-g", f"M*N/{tile * tile}"])


def reduce_rung(name: str, each: int) -> Kernel:
    values = f"count=1<<26,values=random:count,sums=out:count/{each}"
    values += ",workspace=scratch:count" if name == "baseline" else ""
    return Kernel(name, [str(SUITES / "reduce" / f"{name}.cu"), "-a", values, "-b", "256", "-g", f"count/{each}"])


def first_cause(explanation: dict[str, Any]) -> dict[str, Any]:
    causes: list[dict[str, Any]] = explanation.get("causes") or [{"kind": "none", "line": 0, "gain": 1}]
    return causes[0]


def read_counters(kernels: list[Kernel], pool: ThreadPoolExecutor) -> dict[str, dict[str, float]]:
    """By the kernels' names. Empty if ncu may not read them."""
    with tempfile.TemporaryDirectory() as folder:

        def save(kernel: Kernel) -> tuple[str, str]:
            path = f"{folder}/{kernels.index(kernel)}.yaml"
            command = [str(LATHE), "run", *kernel.words, "--save-case", path, "-c", "--json", "-"]
            return path, json.loads(subprocess.run(command, capture_output=True).stdout)["kernel"].partition("<")[0]

        paths, names = zip(*pool.map(save, kernels))
        metrics = ",".join(metric for group in METRICS.values() for metric in group)
        choice = ["--kernel-id", f"::regex:^({'|'.join(names)})$:1", "--metrics", metrics]
        choice += ["--target-processes", "application-only"]
        command = [*NCU, *choice, "--csv", "--print-units", "base", sys.executable, "-c", LAUNCHER, *paths]
        environment = {**os.environ, "PYTHONPATH": str(LATHE.parent.parent / "share" / "lathe" / "python")}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)

    counters: dict[str, dict[str, float]] = {}
    for row in csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"')):
        function = re.findall(r"(\w+)[<(]", row["Kernel Name"] + "(")[0]
        own = counters.setdefault(kernels[names.index(function)].name, dict.fromkeys(METRICS, 0.0))
        group = next(name for name, members in METRICS.items() if row["Metric Name"] in members)
        own[group] += float(row["Metric Value"].replace(",", "").replace("n/a", "0") or 0)

    # A counter is NaN where another profiler got in the way.
    counters = {name: own for name, own in counters.items() if not math.isnan(sum(own.values()))}
    if len(counters) < len(kernels):
        print(
            f"ncu gave counters for {len(counters)} of {len(kernels)} kernels\n{done.stdout[:600]}\n{done.stderr[-600:]}"
        )
    return counters


def is_close(own: float, theirs: float) -> bool:
    return abs(own - theirs) <= TOLERANCE * theirs


def measure_counts(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    kernels = public_kernels(dict(item.split("=", 1) for item in options.corpus))
    kernels += [kernel for kernel, _ in planted_kernels()] + [gemm_rung(*rung[:3], 1024) for rung in GEMM_RUNGS]
    kernels = [kernel for kernel in kernels if re.search(options.only, kernel.name)]

    counters = json.loads(options.counters.read_text()) if options.counters and options.counters.exists() else {}
    unread = [kernel for kernel in kernels if kernel.name not in counters and HAS_GPU and shutil.which("ncu")]
    for first in range(0, len(unread), KERNELS_AT_ONCE):
        counters |= read_counters(unread[first : first + KERNELS_AT_ONCE], pool)
        if options.counters:
            options.counters.write_text(json.dumps(counters))

    kernels = [kernel for kernel in kernels if kernel.name in counters]
    if not kernels:
        print("counts: skipped, since they need an NVIDIA GPU whose counters ncu may read")
        return

    print(f"{'':32}{'sectors':>12}{'ncu':>12}{'conflicts':>12}{'ncu':>12}{'in hardware':>12}")
    outcomes = []
    for kernel, explanation in zip(kernels, pool.map(lambda kernel: explain(kernel.words), kernels)):
        theirs, own = counters[kernel.name], explanation["counts"]
        sectors, conflicts = own["load_sectors"] + own["store_sectors"], theirs["wavefronts"] - theirs["ideal"]
        agrees = is_close(sectors, theirs["sectors"]) and is_close(own["bank_conflicts"], conflicts)
        outcomes.append((kernel.is_public, agrees))
        figures = (sectors, theirs["sectors"], own["bank_conflicts"], conflicts, theirs["conflicts"])
        print(f"{kernel.name[:31]:32}{''.join(f'{figure:12.0f}' for figure in figures)}  {'' if agrees else 'DIFFERS'}")

    public = [agrees for is_public, agrees in outcomes if is_public]
    print(f"counts: both within 2% on {sum(agrees for _, agrees in outcomes)} of {len(outcomes)} kernels,", end=" ")
    print(f"and on {sum(public)} of the {len(public)} public ones\n")


def measure_planted(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    marks = {}
    for number, line in enumerate(PLANTED.read_text().splitlines(), 1):
        marks |= {name: (kind, number) for name, kind in re.findall(r"// cause: (\w+) ([a-z-]+)$", line)}

    kernels = [pair for pair in planted_kernels() if re.search(options.only, pair[0].name)]
    pairs = pool.map(lambda pair: (explain(pair[0].words), explain(pair[1]) if HAS_GPU else {}), kernels)
    found, faster, bounded, quiet = [], [], [], []
    for (kernel, _), (before, after) in zip(kernels, pairs):
        cause = first_cause(before)
        row = f"{kernel.name:18}{cause['kind']:18}line {cause['line']:3}  up to {cause['gain']:5.2f}"
        row += f"  {before.get('time_ns', 0) / 1000:8.1f} us, projected {before.get('projected_ns', 0) / 1000:8.1f}"
        if kernel.name not in marks:
            quiet.append(bool(before.get("nothing_to_gain")))
            print(row, "" if quiet[-1] else " EXPECTED nothing to gain")
            continue

        found.append((cause["kind"], cause["line"]) == marks[kernel.name])
        if found[-1] and after.get("measured"):
            gain = before["time_ns"] / after["time_ns"]
            faster.append(gain > 1.05)
            bounded.append(gain <= 1.1 * cause["gain"])
            row += f"  changed: {gain:5.2f} times as fast, then {first_cause(after)['kind']}"
        print(row, "" if found[-1] else f" EXPECTED {marks[kernel.name]}")

    print(f"planted: first and at its line in {sum(found)} of {len(found)};", end=" ")
    print(f"faster by over 5% after the change in {sum(faster)} of {len(faster)};" if HAS_GPU else "", end=" ")
    print(f"by at most a tenth more than the stated gain in {sum(bounded)};" if HAS_GPU else "", end=" ")
    print(f"nothing to gain in {sum(quiet)} of {len(quiet)} good kernels\n")


def measure_ladders(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    rungs = [(gemm_rung(name, block, tile, 4096), later) for name, block, tile, later in GEMM_RUNGS]
    rungs += [(reduce_rung(name, each), later) for name, each, later in REDUCE_RUNGS]
    rungs = [rung for rung in rungs if re.search(options.only, rung[0].name)]

    kinds = []
    for (kernel, later), explanation in zip(rungs, pool.map(lambda rung: explain(rung[0].words), rungs)):
        cause = first_cause(explanation)
        kinds.append((cause["kind"], later))
        times = f"{explanation.get('time_ns', 0) / 1000:9.0f} us, projected {explanation.get('projected_ns', 0) / 1000:9.0f}"
        others = ", ".join(other["kind"] for other in explanation.get("causes", [])[1:])
        print(
            f"{kernel.name:30}{times}  {explanation.get('limit') or '':14}{cause['kind']:14}{cause['gain']:5.2f}  {others}"
        )

    removed, silent = sum(kind in later for kind, later in kinds), sum(kind == "none" for kind, _ in kinds)
    print(f"ladders: a later rung removes the first cause of {removed} of {len(kinds)} rungs; {silent} have no cause\n")


def measure_guide(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    case = str(HERE.parent / "examples" / "guide" / "large.yaml")
    for version, explanation in zip(
        GUIDE_VERSIONS, pool.map(lambda each: explain([case, "-k", *each]), GUIDE_VERSIONS)
    ):
        cause, time_ns = first_cause(explanation), explanation["time_ns"]
        times = f"{time_ns / 1000:8.1f} us, projected {explanation['projected_ns'] / 1000:8.1f}"
        print(
            f"{version[0]:12}{times}  {explanation['least_ns'] / time_ns:4.0%} of the roofline  {cause['kind']} {cause['gain']}"
        )
    print(f"guide: on {explanation['gpu']}, {'measured' if explanation['measured'] else 'projected'}\n")


def seconds_of(command: list[str], **environment: str) -> float:
    start = time.monotonic()
    subprocess.run(command, capture_output=True, check=True, env={**os.environ, **environment})
    return time.monotonic() - start


def measure_offline(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    for rung in (GEMM_RUNGS[0], GEMM_RUNGS[-1]):
        command = [str(LATHE), "explain", *gemm_rung(*rung[:3], 4096).words]
        with tempfile.TemporaryDirectory() as cache:
            first, again = (seconds_of(command, CUDA_VISIBLE_DEVICES="", XDG_CACHE_HOME=cache) for _ in range(2))
        print(f"{rung[0]:30}4096^3 with no GPU: {first:.2f} s with an empty cache, and {again:.2f} s again")


def measure_speed(options: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
    if not HAS_GPU or not shutil.which("ncu"):
        print("speed: skipped, since it needs an NVIDIA GPU and ncu")
        return

    kernels = [kernel for kernel, _ in planted_kernels() if kernel.name == "turn_tiles"]
    ratios = []
    for kernel in [*kernels, gemm_rung(*GEMM_RUNGS[4][:3], 4096)]:
        command = [str(LATHE), "explain", *kernel.words]
        seconds_of(command)  # both then find the code built
        own = seconds_of(command)
        theirs = seconds_of([*NCU, "--set", "full", str(LATHE), "run", *kernel.words, "--once", "--in-process"])
        ratios.append(own / theirs)
        print(f"{kernel.name:30}{own:.2f} s, and ncu --set full {theirs:.2f} s")
    print(f"speed: {statistics.geometric_mean(ratios):.2f} of ncu's time\n")


def main() -> int:
    parts = {
        "counts": measure_counts,
        "planted": measure_planted,
        "ladders": measure_ladders,
        "guide": measure_guide,
        "offline": measure_offline,
        "speed": measure_speed,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", action="append", choices=parts)
    parser.add_argument("--corpus", action="append", default=[], metavar="NAME=FOLDER")
    parser.add_argument(
        "--counters", type=Path, help="keeps ncu's counters, so that counts can be compared with no GPU"
    )
    parser.add_argument("--only", default="", help="the kernels that match this pattern")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    with ThreadPoolExecutor(options.jobs) as pool:
        for part in options.part or parts:
            parts[part](options, pool)
    return 0


if __name__ == "__main__":
    sys.exit(main())
