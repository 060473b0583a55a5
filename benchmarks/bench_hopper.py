"""The rungs that pass cuBLAS and CUB, through `lathe bench`, as the tables of docs/performance.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LATHE = Path(os.environ.get("LATHE_BUILD", Path(__file__).resolve().parent.parent / "build")) / "bin" / "lathe"
SHAPES = "4097,8192x128x8192,128x8192x8192,8192x8192x128"

# Each entry is one `lathe bench` command.
RUNS = {
    "fp32": ["gemm", "stream_k,split_fp16", "--sizes", "4096,8192", "--data", "normal,uniform", "--sustained"],
    "fp32-sizes": ["gemm", "stream_k,split_fp16,streamed_fp16,automatic", "--sizes", "256,512,1024,2048,4096,8192"],
    "fp32-shapes": ["gemm", "stream_k,split_fp16,streamed_fp16,automatic", "--sizes", SHAPES],
    "bf16": ["gemm-bf16", "--sizes", "4096,8192", "--sustained"],
    "bf16-shapes": ["gemm-bf16", "--sizes", f"1024,2048,{SHAPES}"],
    "sum": ["reduce", "single_launch", "--sizes", "1e6,5e6,1e7,5e7,1e8,268435456", "--latency"],
    "sum-warm": ["reduce", "single_launch", "--sizes", "1e6,1e7", "--cache", "warm", "--latency"],
}

Json = dict[str, Any]


def ratio(baseline: Json, run: Json, key: str) -> str:
    return f"{baseline[key] / run[key]:.2f}×" if key in run and key in baseline else ""


def error(run: Json, data: str) -> str:
    value = run.get("errors", {}).get(data)
    return "" if value is None else f"{value:.1e}"


def rows(report: Json) -> Iterator[list[str]]:
    counts_bytes = report["rate"] == "bytes"
    yield ["Size", "Kernel", "µs", "GB/s" if counts_bytes else "TFLOP/s", "Of the baseline", "Spread", "Sustained",
           "Single call", "Error, normal", "Error, uniform"]
    for size in report["sizes"]:
        baseline = next(run for run in size["kernels"] if run["name"] == report["baseline"])
        for run in size["kernels"]:
            if run["status"] != "ok":
                yield [size["label"], run["name"], f"{run['status']}: {run['reason']}"] + [""] * 7
                continue
            rate = f"{run['bytes_per_second'] / 1e9:.0f}" if counts_bytes else f"{run['flops_per_second'] / 1e12:.1f}"
            yield [size["label"], run["name"], f"{run['median_ns'] / 1e3:.1f}", rate, ratio(baseline, run, "median_ns"),
                   f"{run['spread']:.1%}", ratio(baseline, run, "sustained_ns"), ratio(baseline, run, "latency_ns"),
                   error(run, "normal"), error(run, "uniform")]


def print_table(report: Json) -> None:
    heading, *body = rows(report)
    used = [i for i in range(len(heading)) if any(row[i] for row in body)]
    for row in (heading, ["---"] * len(heading), *body):
        print("| " + " | ".join(row[i] for i in used) + " |")


def run_all(names: list[str], folder: Path) -> int:
    worst = 0
    for name in names:
        result = folder / f"{name}.json"
        result.unlink(missing_ok=True)
        done = subprocess.run([LATHE, "bench", *RUNS[name], "--json", result], stdout=subprocess.DEVNULL, check=False)
        worst = max(worst, abs(done.returncode))
        if result.exists():
            report = json.loads(result.read_text())
            print(f"\nlathe bench {' '.join(RUNS[name])}, on {report['device']['name']}\n")
            print_table(report)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS), help="the tables to make")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the JSON results here, for `lathe plot`")
    options = parser.parse_args()
    if not Path("/dev/nvidiactl").exists():
        print("skipped: no NVIDIA GPU")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return run_all(options.only, folder)


if __name__ == "__main__":
    sys.exit(main())
