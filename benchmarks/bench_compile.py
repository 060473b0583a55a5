"""How long `lathe inspect` takes to compile a kernel and read its signature, beside `nvcc -cubin`. It needs no GPU."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

LATHE = Path(os.environ.get("LATHE_BUILD", Path(__file__).resolve().parent.parent / "build")) / "bin" / "lathe"
ROUNDS = 3
KERNELS = {
    "saxpy": "__global__ void k(float *y, const float *x) { y[threadIdx.x] += VARIANT * x[threadIdx.x]; }",
    "CUB block sum": "#include <cub/block/block_reduce.cuh>\n"
                     "__global__ void k(float *x) { *x = VARIANT * cub::BlockReduce<float, 128>().Sum(x[threadIdx.x]); }",
}


def median_ms(argv: list[str], folder: str) -> float:
    """Of one run for each variant of the kernel."""
    times = []
    for variant in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run([*argv, f"-DVARIANT={variant + 2}"], cwd=folder, env={**os.environ, "XDG_CACHE_HOME": folder},
                       check=True, stdout=subprocess.DEVNULL)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        print("skipped: no CUDA toolkit")
        return
    print(f"{'whole process, ms':18}{'nvcc -cubin':>12}{'lathe':>10}{'cached':>10}")
    for name, source in KERNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "k.cu").write_text(source)
            peer = median_ms([nvcc, "-cubin", "-arch=sm_90a", "k.cu"], folder)
            fresh, cached = (median_ms([str(LATHE), "inspect", "k.cu", "--arch", "sm_90a"], folder) for _ in range(2))
            print(f"{name:18}{peer:12.0f}{fresh:10.0f}{cached:10.1f}", flush=True)


if __name__ == "__main__":
    main()
