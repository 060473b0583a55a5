"""Counts the wrong kernels that `lathe run` catches with no flag, and the right ones that it fails.

Each kernel gets seeded one-line mutations, and several right variants. A mutant is set aside if it does not compile,
if it compiles to its kernel's own code, or if mutants/equivalent.txt says why it computes the same. Beside Lathe stands
numpy.allclose, on the outputs of the mutant and of its kernel for the case's one draw.

--corpus adds the public kernels, as for bench_public.py; `hecbench` is a checkout of zjin-lcf/HeCBench.
$LATHE_DEVICE chooses the device. A mutant may never end, so a GPU gets only those that ended on a CPU:
give it the log of that run with --ended-in.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

try:
    import numpy as np
except ImportError:
    print(f"skipped: {sys.executable} has no NumPy")
    sys.exit(0)
from bench_public import HERE, LATHE, chosen_corpora, entries
from mutants.mutations import chosen_mutations

Record = dict[str, Any]

# NumPy's own defaults, and the tolerance that FP32 kernels are commonly held to.
ALLCLOSE = {"allclose": {}, "allclose 1e-4": {"rtol": 1e-4, "atol": 1e-4}}
BUILDS = {
    "cuda": {"fast math": ["-O", "--use_fast_math"], "no fma": ["-O", "--fmad=false"]},
    "opencl": {"fast math": ["-O", "-cl-fast-relaxed-math"], "mad": ["-O", "-cl-mad-enable"]},
}


@dataclass
class Kernel:
    name: str
    corpus: str
    suffix: str
    source: str
    flags: list[str]
    variants: dict[str, tuple[str, list[str]]] = field(default_factory=dict)  # a source, and its flags

    @property
    def language(self) -> str:
        return "opencl" if self.suffix == ".cl" else "cuda"


def with_shape(flags: list[str], shape: list[str]) -> list[str]:
    """Replaces the block or the grid, since a repeated flag would add an axis."""
    replaced = {*shape[::2], *(["-g", "-o"] if {"-g", "-o"} & {*shape} else [])}
    kept = [pair for pair in zip(flags[::2], flags[1::2], strict=True) if pair[0] not in replaced]
    return [word for pair in kept for word in pair] + shape


def own_kernels() -> list[Kernel]:
    kernels: list[Kernel] = []
    for path in sorted((HERE / "mutants").glob("*.cu")):
        head, *parts = re.split(r"^// (run|variant):(.*)\n", path.read_text(), flags=re.MULTILINE)
        for kind, flags, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            name = re.findall(r"void (\w+)", text)[0]
            if kind == "run":
                reference = ["--reference", f"{HERE}/mutants/references.py:{name}"]
                kernels.append(Kernel(name, "own", ".cu", head + text, flags.split() + reference))
            else:
                kernels[-1].variants[name] = (head + text, with_shape(kernels[-1].flags, flags.split()))
    return kernels


def public_kernels(corpora: dict[str, str]) -> list[Kernel]:
    kernels = []
    held_out = entries(HERE / "mutants" / "held_out.txt")
    listed = entries() + entries(HERE / "mutants" / "hecbench.txt") + held_out
    for corpus, name, *words in (entry for entry in listed if entry[0] in corpora):
        file = Path(corpora[corpus]).resolve() / name
        places = {"file": file, "folder": file.parent, "corpus": Path(corpora[corpus]).resolve()}
        flags = [word.format(**places, python=HERE / "public" / "references.py") for word in words]

        source = file.read_text(errors="replace")
        named = (
            flags[flags.index("-k") + 1]
            if "-k" in flags
            else re.findall(r"__(?:global__|kernel)\s+void\s+(\w+)", source)[0]
        )
        suffix = ".cl" if file.suffix == ".cl" else ".cu"
        group = "the held-out set" if [corpus, name, *words] in held_out else corpus
        kernels.append(Kernel(named.split("<")[0], group, suffix, source, [*flags, "-I", str(file.parent)]))
    return kernels


def run(kernel: Kernel, source: str, flags: list[str], outputs: list[str]) -> tuple[Record, dict[str, np.ndarray]]:
    """The result, and the outputs for the case's own inputs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / f"kernel{kernel.suffix}").write_text(source)
        saved = [f"--output={output}={output}.npy" for output in outputs]
        command = [LATHE, "run", f"kernel{kernel.suffix}", *flags, *saved, "-n", "2", "--timeout", "5"]
        done = subprocess.run([*command, "--json", "-"], cwd=folder, capture_output=True, text=True, check=False)

        result = json.loads(done.stdout or json.dumps({"status": "bad-input", "error": done.stderr}))
        return result, {path.stem: np.load(path) for path in folder.glob("*.npy")}


def as_numbers(array: np.ndarray) -> np.ndarray:
    """These kernels' only 16-bit outputs are bfloat16, which is saved as its bits."""
    return (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array


def describe(result: Record, arrays: dict[str, np.ndarray], right: dict[str, np.ndarray]) -> Record:
    errors = [finding for finding in result.get("findings", []) if finding["severity"] == "error"]
    record = {
        "status": result["status"],
        "timed_out": bool(result.get("timed_out")),
        "found": errors[0]["kind"] if errors else result["status"],
        "draw": errors[0].get("draw") if errors else None,
        "message": (errors[0]["message"] if errors else result.get("error", ""))[:500],
        "device": (result.get("device") or {}).get("name"),
        "rejected_by": ["Lathe"] if result["status"] != "ok" else [],
    }
    for peer, tolerances in ALLCLOSE.items():
        agrees = [n in arrays and np.allclose(as_numbers(arrays[n]), as_numbers(right[n]), **tolerances) for n in right]
        if not all(agrees):
            record["rejected_by"].append(peer)
    return record


class Session:
    """Runs kernels, and appends a line of JSON to the log for each variant and mutant."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.end = time.monotonic() + options.seconds
        self.records = read_logs([options.log] if options.log and options.log.exists() else [])
        self.ended = {name for name, record in read_logs(options.ended_in).items() if not record["timed_out"]}

    def is_due(self, name: str) -> bool:
        return name not in self.records and time.monotonic() < self.end and bool(re.search(self.options.only, name))

    def note(self, record: Record) -> None:
        self.records[record["name"]] = record
        if self.options.log:
            with self.options.log.open("a") as log:
                log.write(json.dumps(record) + "\n")

    def try_kernel(self, kernel: Kernel) -> None:
        variants = {"as written": (kernel.source, kernel.flags), **kernel.variants}
        variants |= {name: (kernel.source, kernel.flags + flags) for name, flags in BUILDS[kernel.language].items()}
        variants = {f"{kernel.name}:{name}": each for name, each in variants.items()}
        mutations = chosen_mutations(kernel.source, kernel.name, kernel.language, self.options.seed)
        mutants = {f"{kernel.name}:{each.name}": each for each in mutations[: self.options.mutants]}
        if not any(self.is_due(name) for name in [*variants, *mutants]):
            return

        original, _ = run(kernel, kernel.source, [*kernel.flags, "--once"], [])
        outputs = [row["name"] for row in original.get("arguments", []) if "out" in row.get("role", "")]
        _, right = run(kernel, kernel.source, [*kernel.flags, "--once"], outputs)
        about = {"kernel": kernel.name, "corpus": kernel.corpus}

        for name, (source, flags) in variants.items():
            if self.is_due(name):
                self.note(
                    {"name": name, **about, "family": None, **describe(*run(kernel, source, flags, outputs), right)}
                )

        # Where the kernel itself fails, every mutant would count as caught.
        if self.records.get(f"{kernel.name}:as written", original)["status"] != "ok":
            return

        on_gpu = (original.get("device") or {}).get("is_gpu")
        for name, mutation in mutants.items():
            if not self.is_due(name) or (on_gpu and name not in self.ended):
                continue
            result, arrays = run(kernel, mutation.apply(kernel.source), kernel.flags, outputs)
            about |= {"line": mutation.show(kernel.source), "same_code": result.get("code") == original.get("code")}
            self.note({"name": name, **about, "family": mutation.family, **describe(result, arrays, right)})


def read_logs(paths: list[Path]) -> dict[str, Record]:
    records = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return {record["name"]: record for record in records}


def print_row(title: str, records: list[Record]) -> None:
    counts = [sum(checker in record["rejected_by"] for record in records) for checker in ["Lathe", *ALLCLOSE]]
    print(f"{title:24}{len(records):7}" + "".join(f"{n:9} {n / max(len(records), 1):6.1%}" for n in counts))


def report(records: list[Record]) -> bool:
    """Returns whether there was no false alarm."""
    lines = (HERE / "mutants" / "equivalent.txt").read_text().splitlines()
    labelled = {line.split()[0] for line in lines if line and not line.startswith("#")}
    variants = [record for record in records if not record["family"]]
    built = [record for record in records if record["family"] and record["status"] != "compile-failed"]
    equivalent = [record for record in built if record["same_code"] or record["name"] in labelled]
    wrong = [record for record in built if record not in equivalent]

    kernels = {record["kernel"]: record["corpus"] for record in records}
    print(f"{len(kernels)} kernels, {sum(corpus != 'own' for corpus in kernels.values())} of them public, on", end=" ")
    print(", ".join(sorted({record["device"] for record in records if record["device"]})))
    print(f"{'rejected by':24}{'of':>7}" + "".join(f"{checker:>16}" for checker in ["Lathe", *ALLCLOSE]))
    for family in sorted({record["family"] for record in wrong}):
        print_row(f"  {family}", [record for record in wrong if record["family"] == family])
    print_row("wrong mutants", wrong)
    for corpus in sorted(set(kernels.values())):
        print_row(f"  of {corpus}", [record for record in wrong if record["corpus"] == corpus])
    print_row("equivalent mutants", equivalent)
    print_row("right variants", variants)
    print("first finding:", dict(Counter(record["draw"] or record["found"] for record in wrong).most_common()))

    missed = [record for record in wrong if record["status"] == "ok"]
    false_alarms = [record for record in variants + equivalent if record["status"] != "ok"]
    for record in missed:
        print(f"missed {record['name']}: {record['line']}")
    for record in false_alarms:
        print(f"false alarm {record['name']}: {record['message']}")
    return not false_alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", action="append", default=[], metavar="NAME=FOLDER")
    parser.add_argument("--only", default="", help="the variants and mutants whose names match this pattern")
    parser.add_argument(
        "--group", default="", help="the kernels whose corpus, `own` or `held-out` matches this pattern"
    )
    parser.add_argument("--mutants", type=int, default=6, help="of each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start nothing after this long")
    parser.add_argument("--log", type=Path, help="keeps the results, so that a later run carries on from there")
    parser.add_argument("--ended-in", type=Path, action="append", default=[], metavar="LOG")
    options = parser.parse_args()

    kernels = own_kernels() + public_kernels(chosen_corpora(options.corpus))
    kernels = [kernel for kernel in kernels if re.search(options.group, kernel.corpus)]
    session = Session(options)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(session.try_kernel, kernels))
    return int(not report(list(session.records.values())))


if __name__ == "__main__":
    sys.exit(main())
