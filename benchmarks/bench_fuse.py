"""Times programs before and after `lathe fuse`, the hand-fused twin, and the search.

The programs need an NVIDIA GPU and nvcc. Public ones are taken from checkouts of PolyBench/GPU and HeCBench, where
those are given. Each program times its own loop; it is stopped once it has printed that time. Passes of many
steps are turned off here; bench_steps.py times those.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin"
EXAMPLES = ROOT / "examples" / "fuse"
SEARCH_KERNELS = 150
# Holds a program back, with its CUDA context made, until its turn: all can then start up at once.
GATE = "#include <stdio.h>\nstatic int gate = (cudaFree(0), puts(\"ready\"), getchar());\n"


@dataclass
class Program:
    name: str
    source: Path
    arguments: list[str] = field(default_factory=list)
    time_pattern: str = r"time: (\S+) s"
    seconds_per_unit: float = 1
    sizes: dict[str, int] = field(default_factory=dict)  # macros that the source fixes, and that a copy enlarges
    flags: list[str] = field(default_factory=list)
    is_fused_by_hand: bool = False


def programs(polybench: Path | None, hecbench: Path | None) -> list[Program]:
    found = [Program(name, EXAMPLES / f"{name}.cu") for name in ("weather", "diffusion", "heat")]
    found.append(Program("diffusion_by_hand", EXAMPLES / "diffusion_by_hand.cu", is_fused_by_hand=True))
    if polybench:
        for folder, name, sizes in (("JACOBI2D", "jacobi2D", {"N": 8192, "TSTEPS": 200}),
                                    ("FDTD-2D", "fdtd2d", {"NX": 6144, "NY": 6144, "TMAX": 200})):
            source = polybench / "CUDA" / folder / f"{name}.cu"
            found.append(Program(name, source, [], r"GPU Time in seconds:\s+([\d.]+)\s", 1, sizes,
                                 ["-DcudaThreadSynchronize=cudaDeviceSynchronize", f"-I{source.parent}"]))
    if hecbench:
        found += [
            Program("burger", hecbench / "src/burger-cuda/main.cu", ["5120", "5120", "200"], r"time (\S+) \(s\)"),
            Program("ace", hecbench / "src/ace-cuda/main.cu", ["19"], r"time: (\S+) \(ms\)", 1e-3),
            Program("che", hecbench / "src/che-cuda/main.cu", ["200"], r"= (\S+) \(s\)"),
        ]
    return found


def copy_with_sizes(program: Program, folder: Path) -> Path:
    if not program.sizes:
        return program.source
    for path in program.source.parent.glob("*.cu*"):
        text = path.read_text()
        for macro, size in program.sizes.items():
            text = re.sub(rf"#define {macro} \d+", f"#define {macro} {size}", text)
        (folder / path.name).write_text(text)
    return folder / program.source.name


def build(program: Program, is_fused: bool, work: Path, architecture: str) -> None:
    folder = work / program.name / ("fused" if is_fused else "original")
    if (folder / "program").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    source = copy_with_sizes(program, folder)
    if is_fused:
        with open(folder / "report.txt", "w") as report:
            subprocess.run([BIN / "lathe", "fuse", source, *program.flags, "-o", "new.cu"], cwd=folder, stdout=report,
                           check=True)
        source = folder / "new.cu"
    (folder / "gate.h").write_text(GATE)
    subprocess.run(["nvcc", "-O2", "-w", f"-arch={architecture}", "-include", "gate.h", *program.flags, source, "-o",
                    "program"], cwd=folder, check=True)


def start(program: Program, folder: Path) -> "subprocess.Popen[str]":
    return subprocess.Popen(["stdbuf", "-oL", "./program", *program.arguments], cwd=folder, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, text=True, env=os.environ | {"LATHE_FUSE_PLAN": "kernels"})


def loop_seconds(program: Program, process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    output = ""
    with process:
        process.stdin.close()
        for line in process.stdout:
            output += line
            if found := re.search(program.time_pattern, output):
                process.kill()
                return float(found.group(1)) * program.seconds_per_unit
    raise RuntimeError(f"{program.name} printed no time:\n{output}")


def time_programs(chosen: list[Program], work: Path, rounds: int) -> None:
    best: dict[tuple[str, str], float] = {}
    for _ in range(rounds):
        waiting = [(program, kind, start(program, work / program.name / kind)) for program in chosen
                   for kind in (["original"] if program.is_fused_by_hand else ["original", "fused"])]
        for _, _, process in waiting:
            assert process.stdout and process.stdout.readline() == "ready\n"
        for program, kind, process in waiting:
            seconds = loop_seconds(program, process)
            best[program.name, kind] = min(seconds, best.get((program.name, kind), math.inf))
            print(f"{program.name}, {kind}: {seconds * 1e3:.1f} ms", file=sys.stderr, flush=True)
    gpu = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    print(f"{gpu.stdout.strip()}\n{'program':<20}{'original':>12}{'fused':>12}{'speedup':>10}")
    speedups = []
    for name in (program.name for program in chosen if not program.is_fused_by_hand):
        original, fused = best[name, "original"], best[name, "fused"]
        speedups.append(original / fused)
        print(f"{name:<20}{original * 1e3:>9.1f} ms{fused * 1e3:>9.1f} ms{original / fused:>9.2f}x")
    print(f"geometric mean {math.prod(speedups) ** (1 / len(speedups)):.2f}x, least {min(speedups):.2f}x")
    by_hand = best["diffusion_by_hand", "original"]
    print(f"diffusion fused by hand: {by_hand * 1e3:.1f} ms; "
          f"the automatic result takes {best['diffusion', 'fused'] / by_hand:.2f} times as long")


def chain_program(count: int) -> str:
    """A real program of `count` kernels, each of which reads two recent arrays, every third through a stencil."""
    kernels, launches = [], []
    for k in range(count):
        near = "(a[c - 1] + a[c + 1] + a[c - n] + a[c + n])" if k % 3 == 0 else "a[c]"
        kernels.append(f"__global__ void k{k}(float *out, const float *a, const float *b, int n) {{\n"
                       "  int i = blockIdx.x * 32 + threadIdx.x, j = blockIdx.y * 8 + threadIdx.y, c = i + n * j;\n"
                       f"  if (i > 0 && i < n - 1 && j > 0 && j < n - 1) out[c] = 0.2f * {near} + 0.1f * b[c];\n}}")
        launches.append(f"    k{k}<<<grid, block>>>(f[{k + 8}], f[{k + 7 - k * 5 % 3}], f[{k + k * 3 % 7}], n);")
    allocations = "".join(f"  cudaMalloc(&f[{k}], sizeof(float) * n * n);\n" for k in range(count + 8))
    return ("\n".join(kernels) + f"\nint main() {{\n  int n = 4096;\n  float *f[{count + 8}], last;\n{allocations}"
            "  dim3 grid(n / 32, n / 8), block(32, 8);\n  for (int t = 0; t < 100; t++) {\n" + "\n".join(launches)
            + f"\n  }}\n  cudaMemcpy(&last, f[{count + 7}], 4, cudaMemcpyDeviceToHost);\n}}\n")


def time_search(work: Path) -> None:
    (work / "chain.cu").write_text(chain_program(SEARCH_KERNELS))
    (work / "search.txt").write_text(f"problemSize = {SEARCH_KERNELS}\nfitnessFunction = 3\nrandSeed = 1\n")
    for what, argv in (("lathe fuse, from source to source", [BIN / "lathe", "fuse", "chain.cu"]),
                       ("logga with its defaults, on a generated problem", [BIN / "logga", "search.txt"])):
        began, used = time.monotonic(), os.times().children_user
        subprocess.run(argv, cwd=work, stdout=subprocess.DEVNULL, check=True)
        print(f"{SEARCH_KERNELS} kernels, {what}: {time.monotonic() - began:.1f} s, "
              f"{os.times().children_user - used:.1f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polybench", type=Path, default=os.environ.get("POLYBENCH_GPU"))
    parser.add_argument("--hecbench", type=Path, default=os.environ.get("HECBENCH"))
    parser.add_argument("--work", type=Path, help="keep the builds here, and use those that are there")
    parser.add_argument("--arch", default="native")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["search", "build", "programs"])
    options = parser.parse_args()
    chosen = programs(*(path.resolve() if path else None for path in (options.polybench, options.hecbench)))
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        if options.only in (None, "search"):
            time_search(work)
        if options.only == "search":
            return
        if not shutil.which("nvcc") or not (options.only == "build" or Path("/dev/nvidiactl").exists()):
            print("the programs are not timed: that needs an NVIDIA GPU and nvcc")
            return
        jobs = [(p, is_fused) for is_fused in (True, False) for p in chosen if not (is_fused and p.is_fused_by_hand)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda job: build(*job, work, options.arch), jobs))
        if options.only != "build":
            time_programs(chosen, work, options.rounds)


if __name__ == "__main__":
    main()
