"""The Python package beside its peers: Triton's do_bench, and launches through CuPy and Triton. Needs an NVIDIA GPU."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("LATHE_BUILD", Path(__file__).resolve().parent.parent / "build"))
PACKAGE_FOLDER = str(BUILD / "share/lathe/python")

SOURCE = """
extern "C" __global__ void add(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += x[i];
}

// Takes 10 us by the GPU's own clock.
extern "C" __global__ void spin(float *y) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    while (now - start < 10000);
    *y = 1;
}
"""


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report_import():
    """Of the package with all that `check` needs, in a process that has NumPy already."""
    program = "import numpy, time; start = time.perf_counter(); import lathe; {}; print(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as bytecode:
        environment = {**os.environ, "PYTHONPATH": PACKAGE_FOLDER, "PYTHONPYCACHEPREFIX": bytecode}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        for label, use in (("import lathe", "pass"), ("and the first use of a function", "lathe.check")):
            command = [sys.executable, "-c", program.format(use)]
            times = [float(subprocess.check_output(command, env=environment)) for _ in range(4)]
            print(f"{label}: {1e3 * min(times):.1f} ms")


def report_timing(lathe, torch, triton, source):
    spin, y = lathe.kernel(source, "spin"), torch.zeros(1, device="cuda")
    figures = {"Lathe": [], "do_bench": []}

    def with_lathe():
        figures["Lathe"].append(lathe.compare({"spin": lambda y: spin[1, 1](y)}, y)["spin"].time.median_ns / 1e3)

    def with_do_bench():
        figures["do_bench"].append(1e3 * triton.testing.do_bench(lambda: spin[1, 1](y), return_mode="median"))

    for name, work in (("Lathe", with_lathe), ("do_bench", with_do_bench)):
        taken = statistics.median(seconds(work) for _ in range(9))
        low, *_, high = sorted(figures[name][1:])
        print(f"{name}: a 10 us kernel reads {low:.2f} to {high:.2f} us, in {1e3 * taken:.0f} ms")


def report_launches(lathe, torch, triton, source):
    import cupy
    import triton.language as tl

    globals()["tl"] = tl  # where Triton's compiler looks for it

    @triton.jit
    def triton_add(x, y, n):
        at = tl.arange(0, 256)
        tl.store(y + at, tl.load(x + at) + tl.load(y + at), mask=at < n)

    add, cupy_add = lathe.kernel(source, "add"), cupy.RawKernel(SOURCE, "add")
    x, y = torch.zeros(2, 256, device="cuda").unbind()
    cupy_x, cupy_y, n = cupy.asarray(x), cupy.asarray(y), cupy.int32(256)
    launches = {
        "Lathe, PyTorch's tensors": lambda: add[1, 256](x, y, 256),
        "Lathe, CuPy's arrays": lambda: add[1, 256](cupy_x, cupy_y, 256),
        "CuPy": lambda: cupy_add((1,), (256,), (cupy_x, cupy_y, n)),
        "Triton": lambda: triton_add[(1,)](x, y, 256),
    }

    times = {name: [] for name in launches}
    for _ in range(21):
        for name, launch in launches.items():
            torch.cuda.synchronize()
            times[name].append(seconds(lambda launch=launch: [launch() for _ in range(500)]) / 500)
    for name, each in times.items():
        print(f"a launch through {name}: {1e6 * statistics.median(each):.2f} us")


def main():
    report_import()
    if not all(map(importlib.util.find_spec, ("torch", "triton", "cupy"))) or not Path("/dev/nvidiactl").exists():
        print("skipped the rest: it needs an NVIDIA GPU, PyTorch, Triton and CuPy")
        return

    sys.path.insert(0, PACKAGE_FOLDER)
    import lathe
    import torch
    import triton

    print(torch.cuda.get_device_name())
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.cu")
        source.write_text(SOURCE)
        report_timing(lathe, torch, triton, source)
        report_launches(lathe, torch, triton, source)


if __name__ == "__main__":
    main()
