"""Under `lathe apply`: times eager decoding steps in several processes with the hooks, and as many without.

All stay alive and take turns, so that a drift of the machine's speed affects them alike. The argument is how many
there are of each kind.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from statistics import median

TURNS = 30


def main() -> None:
    hooked = [sys.executable, str(Path(__file__).with_name("decode.py")), "eager", "turns"]
    commands = [["env", "-u", "LD_PRELOAD", *hooked], hooked] * int(sys.argv[1])
    programs = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for command in commands
    ]

    times: list[list[float]] = [[] for _ in programs]
    for _ in range(TURNS):
        for program, own_times in zip(programs, times):
            print(file=program.stdin, flush=True)
            own_times.append(float(program.stdout.readline()))

    medians = [median(own_times) for own_times in times]
    alone, applied = sorted(medians[::2]), sorted(medians[1::2])
    print(f"an eager PyTorch step takes {median(applied) / median(alone):.3f} times as long under apply")
    for name, figures in (("alone", alone), ("under apply", applied)):
        print(f"  each process {name}:", *(f"{figure:.0f}" for figure in figures), "us", flush=True)

    for program in programs:
        program.communicate()


if __name__ == "__main__":
    main()
