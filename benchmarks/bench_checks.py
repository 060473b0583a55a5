"""What the checks cost: the wall time of a default `lathe run`, beside --quick and, with --peer, another build.

Each figure is the least of several runs that take turns, with everything compiled already. $LATHE_DEVICE chooses the
device.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import time
from pathlib import Path

from bench_public import HERE, LATHE

SAXPY = [HERE.parent / "examples/saxpy/saxpy.yaml"]
REFERENCES = HERE / "mutants/references.py"


def everyday(file: str, kernel: str, flags: str) -> list[str | Path]:
    return [HERE / "mutants" / file, "-k", kernel, *flags.split(), "--reference", f"{REFERENCES}:{kernel}"]


CASES = {
    "saxpy, 2^16, C": [*SAXPY, "-a", "n=1<<16"],
    "saxpy, 2^20, C": [*SAXPY, "-a", "n=1<<20"],
    "saxpy, 2^24, C": SAXPY,
    "sum, 2^20, NumPy": everyday("reductions.cu", "sum", "-a n=1<<20,x=random:n:0:1,total=zeros:1 -b 128 -g 64"),
    "gemm, 256^3, NumPy": everyday(
        "matrices.cu", "gemm", "-a m=256,n=256,k=256,a=random:[m,k],b=random:[k,n],c=out:[m,n] -b 16,16 -o n,m"
    ),
}


def run(command: list[str | Path]) -> tuple[float, dict]:
    start = time.perf_counter()
    done = subprocess.run([*command, "--json", "-"], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="another build's `lathe`")
    parser.add_argument("--rounds", type=int, default=4, help="the first also compiles")
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    options = parser.parse_args()
    if not importlib.util.find_spec("numpy") and "LATHE_PYTHON" not in os.environ:
        print("skipped: the references need NumPy; set LATHE_PYTHON to a Python that has it")
        return

    for name, flags in ((name, flags) for name, flags in CASES.items() if options.only in name):
        commands = {"default": [LATHE, "run", *flags], "quick": [LATHE, "run", *flags, "--quick"]}
        if options.peer:
            commands["peer"] = [options.peer, "run", *flags]

        rounds = [{label: run(command) for label, command in commands.items()} for _ in range(options.rounds)]
        seconds = {label: min(each[label][0] for each in rounds) for label in commands}
        result = rounds[-1]["default"][1]
        figures = "  ".join(
            f"{label} {value:.2f} s ({seconds['default'] / value:.2f}x)" for label, value in seconds.items()
        )
        print(
            f"{name:20}{figures}  {len(result['checks'].get('draws', []))} draws  {result['device']['name']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
