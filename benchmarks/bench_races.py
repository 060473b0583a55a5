"""Times the search for races beside Oclgrind's, on the same translated kernels, with every access checked by both."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
LATHE = Path(os.environ.get("LATHE_BUILD", HERE.parent / "build")) / "bin" / "lathe"
ROUNDS = 3


def best_seconds(argv: list[str], switches: dict[str, str]) -> dict[str, float]:
    best: dict[str, float] = {}
    for _ in range(ROUNDS):
        done = subprocess.run(argv, env={**os.environ, **switches}, capture_output=True, text=True, check=True)
        if "race" in done.stderr:
            sys.exit(f"a race was reported where there is none:\n{done.stderr}")
        for name, seconds in (line.split() for line in done.stdout.splitlines()):
            best[name] = min(best.get(name, float("inf")), float(seconds))
    return best


def main() -> None:
    if not shutil.which("oclgrind"):
        print("skipped: Oclgrind is not installed")
        return

    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder) / "races")
        subprocess.run([LATHE, "cc", "-O2", HERE / "translate" / "races.cu", "-o", program], check=True)
        plain = best_seconds([program], {})
        traced = best_seconds([program], {"LATHE_FIND_RACES": "1"})
        peer = best_seconds(["oclgrind", "--data-races", program], {"LATHE_DEVICE": "opencl:0:0"})

    print(f"{'':12}{'no check':>12}{'Lathe':>12}{'Oclgrind':>12}{'ratio':>8}")
    for name in plain:
        times = "".join(f"{run[name] * 1e3:9.1f} ms" for run in (plain, traced, peer))
        print(f"{name:12}{times}{peer[name] / traced[name]:8.0f}")
    print(f"geometric mean of the ratios: {geometric_mean(peer[name] / traced[name] for name in plain):.0f}")


if __name__ == "__main__":
    main()
