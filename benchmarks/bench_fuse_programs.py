"""Times built applications by their own clocks, alone and under the plan of `lathe fuse -- ./application`.

It needs an NVIDIA GPU. Give it a folder with the public applications of APPLICATIONS, built by nvcc, and their input
files; those that are absent are left out. With no folder it builds and takes the programs of examples/fuse.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median

ROOT = Path(__file__).resolve().parent.parent
LATHE = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve() / "bin/lathe"


@dataclass
class Application:
    name: str
    arguments: str
    seconds: str  # a pattern; the last match counts
    results: str = ""  # lines that must be the same under the plan
    verdict: str = ""  # what its own validation prints
    ends_slowly: bool = False  # it validates by running again on the CPU
    files: str = ""  # a glob of its output, which must be the same under the plan
    work: float = 0  # if its clock prints a rate: what that is divided into


APPLICATIONS = [
    # UoB-HPC/CloverLeaf and UoB-HPC/TeaLeaf, with the decks of their repositories.
    Application("clover", "--file clover_bm16_short.in", r"Wall clock (\S+)", r"timestep|within", "PASSED"),
    # TeaLeaf's residuals differ from run to run by themselves, so only its own validation counts.
    Application("tea", "--file tea_bm_4.in", r"Wallclock:\s+([\d.]+)s", "", "PASSED"),
    # zjin-lcf/HeCBench.
    Application("miniweather", "", r"time step loop: (\S+)", "", "PASS"),
    Application("burger", "8200 8100 100", r"time (\S+) \(s\)", r"PASS|FAIL", "PASS", ends_slowly=True),
    Application("che", "1000", r"= (\S+) \(s\)"),
    Application("reaction", "3000", r"execution time:\s+(\S+) s", r"Min =|Max ="),
    # sgrauerg/polybenchGpu.
    Application("fdtd", "", r"GPU Time in seconds:\s+(\S+)", r"Non-Matching", "Percent: 0", ends_slowly=True),
    # UoB-HPC/flow, with arch.params in the folder above.
    Application("flow", "flow.params", r"Wallclock ([\d.]+)s", r"Timestep|Total", "PASSED"),
    # GMAP/NPB-GPU: MG of class B, which prints millions of operations a second.
    Application(
        "mg", "", r"Mop/s total\s+=\s+(\S+)", r"L2 Norm", "=               SUCCESSFUL", work=58 * 20 * 256**3 / 1e6
    ),
    # AnonymousMorris/miniWeatherCuda.
    Application("mwcuda", "", r"CPU Time: (\S+)", r"d_te"),
    # LabHidro/SW2D-GPU, with its folder db beside it.
    Application("sw2d", "", r"printf: (\S+)", files="db/*/output/Results_*"),
]
EXAMPLES = [Application(name, "", r"time: (\S+) s", r"checksum") for name in ("weather", "diffusion", "heat")]


def run(folder: Path, *words: str | Path) -> str:
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True).stdout


def run_until(pattern: str, command: list[str]) -> None:
    """Stands in for an application, and ends it once it has printed its time."""
    output = ""
    with subprocess.Popen(["stdbuf", "-oL", *command], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            output += line
            if re.search(pattern, output):
                break
        process.kill()
    print(output)


def run_application(application: Application, folder: Path, *words: str | Path) -> tuple[str, str]:
    """Returns its output, and what of its results must stay the same."""
    output = run(folder, *words)
    if application.verdict not in output:
        raise SystemExit(f"{application.name} fails its own validation")

    lines = [line for line in output.splitlines() if application.results and re.search(application.results, line)]
    for path in sorted(folder.glob(application.files)) if application.files else []:
        lines.append(hashlib.sha256(path.read_bytes()).hexdigest())
        path.unlink()
    return output, "\n".join(lines)


def measure(application: Application, folder: Path, options: argparse.Namespace) -> float:
    command = [f"./{application.name}", *application.arguments.split()]
    if options.quick and application.ends_slowly:
        command = [sys.executable, str(Path(__file__).resolve()), "--run-until", application.seconds, *command]
        application = replace(application, results="", verdict="")

    plan = f"{application.name}.plan"
    planning = ""
    if not (options.keep_plans and (folder / plan).exists()):
        start = time.perf_counter()
        run(folder, LATHE, "fuse", "--into", plan, "--record-seconds", "1" if options.quick else "10", "--", *command)
        planning = f"   planned in {time.perf_counter() - start:.0f} s"

    prefixes = [[], [LATHE, "apply", plan, "--"]] * options.rounds
    outputs, results = zip(*(run_application(application, folder, *prefix, *command) for prefix in prefixes))
    if len(set(results)) != 1:
        raise SystemExit(f"{application.name} gives other results under its plan")

    times = [float(re.findall(application.seconds, output)[-1]) for output in outputs]
    times = [application.work / rate for rate in times] if application.work else times
    alone, applied = median(times[0::2]), median(times[1::2])
    print(
        f"{application.name:12} {alone:8.3f} s alone {applied:8.3f} s applied {alone / applied:5.2f}x"
        f" (rounds: {' '.join(f'{a / b:.2f}' for a, b in zip(times[0::2], times[1::2]))}){planning}",
        flush=True,
    )
    return alone / applied


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--quick", action="store_true", help="record one second, and skip validations that run on the CPU"
    )
    parser.add_argument("--keep-plans", action="store_true", help="use the plans that are in the folder already")
    options = parser.parse_args()
    if not Path("/dev/nvidiactl").exists() or not (options.folder or shutil.which("nvcc")):
        print("skipped: this needs an NVIDIA GPU, and nvcc")
        return

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        for example in [] if options.folder else EXAMPLES:
            run(folder, "nvcc", "-O3", "-arch=native", ROOT / f"examples/fuse/{example.name}.cu", "-o", example.name)

        present = [each for each in APPLICATIONS + EXAMPLES if (folder / each.name).is_file()]
        speedups = [measure(each, folder, options) for each in present]
    print(f"geometric mean of {len(speedups)}: {geometric_mean(speedups):.2f}x; least: {min(speedups):.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run-until"]:
        run_until(sys.argv[2], sys.argv[3:])
    else:
        main()
