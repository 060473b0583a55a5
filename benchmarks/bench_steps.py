"""Times stencil programs before and after `lathe fuse`, at three sizes, beside hand-written peers.

It needs an NVIDIA GPU and nvcc. Public programs are taken from checkouts of PolyBench/GPU and HeCBench, and the peers
are executables of EBISU and AN5D, where those are given. Each program times its own loop, with everything that the
fused program does at run time inside it. The first array that it copies to the host must be the same, bit for bit.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin" / "lathe"
STENCILS = ROOT / "benchmarks" / "stencils"

# The side of the grid, and the steps.
# The largest come first: large allocations wait for the driver to clear what earlier programs freed.
SQUARES = {"large": (8192, 960), "medium": (2048, 2000), "small": (256, 4000)}
CUBES = {"large": (512, 480), "medium": (192, 2000), "small": (48, 4000)}


@dataclass
class Program:
    name: str
    source: Path
    rank: int = 2
    arguments: str = "{side} {steps}"
    time_pattern: str = r"time: (\S+) s"
    seconds_per_unit: float = 1
    times_one_step: bool = False
    flags: list[str] = field(default_factory=list)
    edits: dict[str, str] = field(default_factory=dict)  # of a copy: sizes in macros, printing, and CPU references

    def size(self, name: str) -> tuple[int, int]:
        return (SQUARES if self.rank == 2 else CUBES)[name]

    def argv(self, size: str) -> list[str]:
        side, steps = self.size(size)
        return self.arguments.format(side=side, steps=steps).split()

    def folder(self, work: Path, size: str) -> Path:
        is_built_for_size = any("{side}" in text for text in self.edits.values())
        return work / (f"{self.name}-{size}" if is_built_for_size else self.name)


@dataclass
class Run:
    program: Program
    size: str
    kind: str
    process: "subprocess.Popen[str]"
    output: str = ""

    def read_until(self, pattern: str) -> str:
        assert self.process.stdout
        while not (found := re.search(pattern, self.output)):
            line = self.process.stdout.readline()
            if not line:
                raise RuntimeError(f"{self.program.name}, {self.kind}, did not print {pattern}:\n{self.output}")
            self.output += line
        return found.group(1)

    def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()  # which also ends a program that runs under lathe apply
        self.process.terminate()

    def seconds(self) -> float:
        steps = self.program.size(self.size)[1] if self.program.times_one_step else 1
        return float(self.read_until(self.program.time_pattern)) * self.program.seconds_per_unit * steps


def polybench_programs(checkout: Path) -> list[Program]:
    found = []
    for folder, name, sides, steps in (("JACOBI2D", "jacobi2D", "N", "TSTEPS"), ("FDTD-2D", "fdtd2d", "NX|NY", "TMAX")):
        source = checkout / "CUDA" / folder / f"{name}.cu"
        edits = {rf"#define ({sides}) \d+": r"#define \1 {side}", rf"#define {steps} \d+": f"#define {steps} {{steps}}"}
        flags = ["-DcudaThreadSynchronize=cudaDeviceSynchronize", f"-I{source.parent}"]
        found.append(Program(name, source, 2, "", r"GPU Time in seconds:\s+([\d.]+)\s", flags=flags, edits=edits))
    return found


def hecbench_programs(checkout: Path) -> list[Program]:
    sources, square = checkout / "src", "{side} {side} {steps}"
    time_before_copy = {
        r"(auto toc = .*;)": r'\1 printf("time: %f s%c", std::chrono::duration<double>(toc - tic).count(), 10);'
    }
    no_reference = {r"reference \(h_out, h_in,.*;": ""}
    return [
        Program("heat", sources / "heat-cuda/heat.cu", edits=time_before_copy),
        Program(
            "heat2d",
            sources / "heat2d-cuda/main.cu",
            2,
            square,
            r"t = *(\S+) usec",
            1e-6,
            True,
            edits=no_reference | {r"t = %8\.1f": "t = %8.3f"},
        ),
        Program("iso2dfd", sources / "iso2dfd-cuda/iso2dfd.cu", 2, square, r"execution time (\S+) \(ms\)", 1e-3),
        Program("burger", sources / "burger-cuda/main.cu", 2, square, r"time (\S+) \(s\)"),
    ]


def programs(polybench: Path | None, hecbench: Path | None) -> list[Program]:
    found = [
        Program(name, STENCILS / f"{name}.cu") for name in ("torus", "smoothing", "staggered", "seismic", "shallow")
    ]
    found.append(Program("torus64", STENCILS / "torus.cu", flags=["-DREAL=double"]))
    found.append(Program("cube", STENCILS / "cube.cu", rank=3))
    if polybench:
        found += polybench_programs(polybench.resolve())
    if hecbench:
        found += hecbench_programs(hecbench.resolve())
    return found


def copy_sources(program: Program, size: str, folder: Path) -> None:
    side, steps = program.size(size)
    folder.mkdir(parents=True, exist_ok=True)
    for path in [program.source, *program.source.parent.glob("*.*h")]:
        text = path.read_text()
        for pattern, replacement in program.edits.items():
            text = re.sub(pattern, replacement.format(side=side, steps=steps), text)
        (folder / path.name).write_text(text)


def fuse(program: Program, size: str, folder: Path) -> None:
    if (folder / "report.txt").exists():
        return

    copy_sources(program, size, folder)
    argv = [LATHE, "fuse", program.source.name, *program.flags, "-o", "fused.cu"]
    report = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    (folder / "report.txt").write_text(report)


def build(program: Program, folder: Path, kind: str, architecture: str) -> None:
    if (folder / kind).exists():
        return

    source = "fused.cu" if kind == "fused" else program.source.name
    argv = ["nvcc", "-O2", "-w", f"-arch={architecture}", "-cudart", "shared", "-include", STENCILS / "turns.h"]
    subprocess.run([*argv, *program.flags, source, "-o", kind], cwd=folder, check=True)


def plan(program: Program, size: str, work: Path) -> None:
    """Fuses the built program. That times kernels, so the GPU should have nothing else to do."""
    folder = program.folder(work, size)
    if not (folder / f"plan-{size}").exists():
        argv = [LATHE, "fuse", "--into", f"plan-{size}", "--", "./original", *program.argv(size)]
        subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)


def start(program: Program, size: str, kind: str, work: Path) -> Run:
    argv = ["stdbuf", "-oL", "./fused" if kind == "fused" else "./original", *program.argv(size)]
    if kind == "applied":
        argv = [str(LATHE), "apply", f"plan-{size}", "--", *argv]

    process = subprocess.Popen(
        argv,
        cwd=program.folder(work, size),
        env=os.environ | {"LATHE_FUSE_TRACE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return Run(program, size, kind, process)


def give_turn(run: Run) -> None:
    assert run.process.stdin
    run.process.stdin.write("\n")
    run.process.stdin.flush()
    run.read_until("(copied)")


def projection_error(fused: Run) -> str:
    """Of the fastest form that the program timed."""
    trials = re.findall(r"takes (\S+) us (in passes of \d+|on the chip),.* projected (\S+),", fused.output)
    if not trials:
        return "no passes" if fused.kind == "fused" else ""

    measured, form, projected = min((float(a), b, float(c)) for a, b, c in trials)
    return f"{form}, {projected / measured - 1:+.0%}"


def report(original: Run, fused: Run) -> float:
    program = original.program
    side, steps = program.size(original.size)
    digests = {run.read_until(r"bits: (\w+)\s") for run in (original, fused)}
    speedup = original.seconds() / fused.seconds()
    rate = side**program.rank * steps / fused.seconds() / 1e9
    print(
        f"{program.name:<11}{original.size:<8}{original.seconds() * 1e3:>9.2f} ms{fused.seconds() * 1e3:>9.2f} ms"
        f"{speedup:>8.2f}x{rate:>10.0f}  {'same' if len(digests) == 1 else 'DIFFER':<8}{projection_error(fused)}",
        flush=True,
    )
    return speedup


def time_programs(chosen: list[Program], size: str, work: Path, new_kind: str, is_verbose: bool) -> None:
    runs = [start(p, size, kind, work) for p in chosen for kind in ("original", new_kind)]
    speedups = []
    try:
        for run in runs:  # all start up at once, and then each has the GPU to itself
            run.read_until("(ready)")
        print(
            f"{'program':<11}{'size':<8}{'original':>12}{'fused':>12}{'speedup':>9}{'GCells/s':>10}  bits    "
            "best pass, and its projection's error"
        )
        for original, fused in zip(runs[::2], runs[1::2], strict=True):
            give_turn(original)
            give_turn(fused)
            speedups.append(report(original, fused))
            if is_verbose:
                print("".join(re.findall(r"\[[A-Z]+\] .*\n", fused.output)), end="")
    finally:
        for run in runs:
            run.end()
        for run in runs:
            run.process.wait()

    mean = math.prod(speedups) ** (1 / len(speedups))
    print(f"{size}: geometric mean {mean:.2f}x, least {min(speedups):.2f}x", flush=True)


def peer_output(executable: Path, arguments: str) -> str:
    return subprocess.run([executable, *arguments.split()], capture_output=True, text=True, timeout=60).stdout


def time_ebisu(executable: Path, label: str, arguments: str) -> None:
    found = re.search(r"GCells\D*([\d.]+)", peer_output(executable, f"{arguments} --verbose"))
    rate = f"{float(found.group(1)):.0f} GCells/s" if found else "did not run"
    print(f"EBISU {label} ({arguments}): {rate}", flush=True)


def time_an5d(executable: Path) -> None:
    side, steps = CUBES["large"][0], 120
    found = re.search(r"Average:.* (\S+) ms", peer_output(executable, f"-s {side} -t {steps} -n 1"))
    rate = f"{side**3 * steps / float(found.group(1)) / 1e6:.0f} GCells/s" if found else "did not run"
    print(f"AN5D 7-point FP32 ({executable.name}): {rate}", flush=True)


def time_peers(options: argparse.Namespace) -> None:
    """EBISU's strips are 238 and 232 columns wide, and its tiles 64 by 32; these grids fill 132 multiprocessors."""
    if options.ebisu_2d:
        time_ebisu(options.ebisu_2d, "5-point FP32", "7854 7854 --fp32 --iter=1800")
        time_ebisu(options.ebisu_2d, "5-point FP64", "7656 7656 --iter=960")
    if options.ebisu_3d:
        time_ebisu(options.ebisu_3d, "7-point FP32", "768 352 768 --fp32 --iter=8")
    for executable in options.an5d:
        time_an5d(executable)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polybench", type=Path, default=os.environ.get("POLYBENCH_GPU"))
    parser.add_argument("--hecbench", type=Path, default=os.environ.get("HECBENCH"))
    parser.add_argument("--ebisu-2d", type=Path, default=os.environ.get("EBISU_2D"), help="its 2d5pt executable")
    parser.add_argument("--ebisu-3d", type=Path, default=os.environ.get("EBISU_3D"), help="its 3d7pt executable")
    parser.add_argument(
        "--an5d",
        type=Path,
        nargs="*",
        default=[Path(p) for p in os.environ.get("AN5D", "").split()],
        help="executables of its star3d1r for floats",
    )
    parser.add_argument("--programs", nargs="*", help="only these")
    parser.add_argument("--sizes", nargs="*", default=list(SQUARES), choices=list(SQUARES))
    parser.add_argument("--work", type=Path, help="keep the builds here, and use those that are there")
    parser.add_argument("--arch", default="native")
    parser.add_argument("--until", choices=["fused", "built"])
    parser.add_argument("--built", action="store_true", help="fuse the built programs, and run them under lathe apply")
    parser.add_argument("--verbose", action="store_true", help="show what each fused program timed and chose")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if not options.until and not (shutil.which("nvcc") and Path("/dev/nvidiactl").exists()):
        print("the programs are not timed: that needs an NVIDIA GPU and nvcc")
        return

    chosen = programs(options.polybench, options.hecbench)
    chosen = [program for program in chosen if options.programs is None or program.name in options.programs]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        work = (options.work or Path(scratch)).resolve()
        folders = {program.folder(work, size): (program, size) for program in chosen for size in options.sizes}
        prepare = copy_sources if options.built else fuse
        list(pool.map(lambda folder: prepare(*folders[folder], folder), folders))
        if options.until == "fused":
            return

        kinds = ["original"] if options.built else ["fused", "original"]
        builds = [(folders[folder][0], folder, kind) for kind in kinds for folder in folders]
        list(pool.map(lambda job: build(*job, options.arch), builds))
        if options.until == "built":
            return

        subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
        for size in options.sizes if chosen else []:
            for program in chosen if options.built else []:
                plan(program, size, work)
            time_programs(chosen, size, work, "applied" if options.built else "fused", options.verbose)
        time_peers(options)


if __name__ == "__main__":
    main()
