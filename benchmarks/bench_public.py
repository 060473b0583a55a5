"""Runs public kernels from their unchanged files, by the flags in public/kernels.txt, and checks them.

--corpus NAME=FOLDER names a checkout of karpathy/llm.c (llm.c), NVIDIA/cuda-samples (cuda-samples) or Rodinia 3.1
(rodinia); one that is not given is skipped. $LATHE_CORPORA may name a folder that holds them under those names.
$LATHE_DEVICE chooses the device.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
LATHE = Path(os.environ.get("LATHE_BUILD", HERE.parent / "build")) / "bin" / "lathe"


def entries(path: Path = HERE / "public" / "kernels.txt") -> list[list[str]]:
    text = re.sub(r"\n +", " ", path.read_text())
    return [line.split() for line in text.splitlines() if line and not line.startswith("#")]


def chosen_corpora(stated: list[str]) -> dict[str, str]:
    """The folders in $LATHE_CORPORA, by their names, and those that --corpus gives."""
    shared = os.environ.get("LATHE_CORPORA")
    found = {folder.name: str(folder) for folder in Path(shared).resolve().iterdir()} if shared else {}
    return found | dict(item.split("=", 1) for item in stated)


def run(entry: list[str], corpus: Path, extra: list[str]) -> tuple[bool, str]:
    file = corpus / entry[1]
    places = {"file": file, "folder": file.parent, "corpus": corpus, "python": HERE / "public" / "references.py"}
    flags = [word.format(**places) for word in entry[2:]]
    done = subprocess.run([LATHE, "run", file, *flags, *extra, "--json", "-"], capture_output=True, text=True)
    result = json.loads(done.stdout or "{}")
    title = f"{entry[0]:13}{file.name:30}{result.get('kernel') or '':34}"
    if done.returncode:
        return False, f"{title}FAILED ({done.returncode})\n{done.stderr}"
    median_ns = result.get("time", {}).get("median_ns", 0)
    return True, f"{title}ok {median_ns / 1000:10.1f} us  {result['device']['route']}, {result['device']['name']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", action="append", default=[], metavar="NAME=FOLDER")
    parser.add_argument("--only", default="", help="the entries that match this pattern")
    parser.add_argument("--jobs", type=int, default=1, help="more than 1 spoils the times")
    parser.add_argument("extra", nargs="*", help="more flags for `lathe run`, after --")
    options = parser.parse_args()
    corpora = chosen_corpora(options.corpus)
    chosen = [entry for entry in entries() if entry[0] in corpora and re.search(options.only, " ".join(entry))]
    if not chosen:
        print("skipped: give a corpus with --corpus NAME=FOLDER")
        return 0
    passed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for ok, line in pool.map(lambda entry: run(entry, Path(corpora[entry[0]]), options.extra), chosen):
            passed += ok
            print(line, flush=True)
    print(f"{passed} of {len(chosen)} gave right outputs")
    return int(passed != len(chosen))


if __name__ == "__main__":
    sys.exit(main())
