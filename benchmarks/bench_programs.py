"""Public programs as `lathe cc` built them, beside a peer's builds: by their own timers, and as whole processes.

PEER and LATHE are folders with one executable for each name of LIST. translate/hecbench.txt is for nvcc's builds of the
same source, and translate/rodinia.txt for the OpenMP twins. Speed is the peer's time over Lathe's."""

import argparse
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

USUAL_PATTERN = r"(?im)^(?!.*usage).*\btime\b.*?([\d.]+(?:e[-+]?\d+)?) *\(?(?:us|ms|s|sec)\b"


@dataclass
class Program:
    name: str
    arguments: list[str]
    peer_arguments: list[str]
    pattern: str


@dataclass
class Times:
    kernels: float  # in the program's own unit
    process_seconds: float
    failures: int


class NoTime(Exception):
    pass


def read_list(path: Path) -> list[Program]:
    """A line has a name, its arguments and perhaps a pattern. The peer's arguments follow `//` if they differ."""
    programs = []
    for line in path.read_text().splitlines():
        if line.startswith("#"):
            continue

        name, arguments, *pattern = line.split(" | ")
        own, _, peer = arguments.partition(" // ")
        programs.append(Program(name, own.split(), (peer or own).split(), pattern[0] if pattern else USUAL_PATTERN))
    return programs


def run(path: Path, arguments: list[str], pattern: str, timeout: float) -> Times:
    start = time.perf_counter()
    try:
        done = subprocess.run([path.resolve(), *arguments], capture_output=True, timeout=timeout, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise NoTime(error) from error
    seconds = time.perf_counter() - start

    output = done.stdout.decode(errors="replace")
    kernels = sum(map(float, re.findall(pattern, output)))
    if not kernels:
        raise NoTime(f"{path} printed no time")
    return Times(kernels, seconds, output.count("FAIL"))


def best_of(runs: list[Times]) -> Times:
    return Times(min(r.kernels for r in runs), min(r.process_seconds for r in runs), max(r.failures for r in runs))


def measure(program: Program, options: argparse.Namespace) -> tuple[Times, Times]:
    def run_ours() -> Times:
        return run(options.lathe / program.name, program.arguments, program.pattern, options.timeout)

    if not options.warm:
        run_ours()

    peers, ours = [], []
    for _ in range(options.rounds):
        peers.append(run(options.peer / program.name, program.peer_arguments, program.pattern, options.timeout))
        ours.append(run_ours())
    return best_of(peers), best_of(ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", nargs="?", type=Path, metavar="LIST")
    parser.add_argument("peer", nargs="?", type=Path, metavar="PEER")
    parser.add_argument("lathe", nargs="?", type=Path, metavar="LATHE")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each build, taken in turn; the best counts")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one run")
    parser.add_argument("--warm", action="store_true", help="the programs have run before, and their kernels are built")
    options = parser.parse_args()
    if not options.lathe:
        print("skipped: this benchmark takes a list and two folders of built programs")
        return

    print(f"{'':26}{'kernels: peer':>14}{'Lathe':>11}{'speed':>7}{'process: peer':>17}{'Lathe':>9}{'speed':>7}")
    kernel_speeds, process_speeds = [], []
    for program in read_list(options.list):
        if options.only and program.name not in options.only:
            continue

        try:
            peer, ours = measure(program, options)
        except NoTime as reason:
            print(f"{program.name:26}left out: {reason}")
            continue
        if ours.failures > peer.failures:
            print(f"{program.name:26}left out: WRONG, by its own check")
            continue

        kernel_speeds.append(peer.kernels / ours.kernels)
        process_speeds.append(peer.process_seconds / ours.process_seconds)
        print(
            f"{program.name:26}{peer.kernels:14.4g}{ours.kernels:11.4g}{kernel_speeds[-1]:7.2f}"
            f"{peer.process_seconds:15.2f} s{ours.process_seconds:7.2f} s{process_speeds[-1]:7.2f}"
        )

    if not kernel_speeds:
        raise SystemExit("no program gave a time")

    for title, speeds in ("kernels", kernel_speeds), ("processes", process_speeds):
        print(
            f"{title}: geometric mean of {len(speeds)}: {statistics.geometric_mean(speeds):.2f}; "
            f"median {statistics.median(speeds):.2f}; worst {min(speeds):.2f}"
        )


if __name__ == "__main__":
    main()
