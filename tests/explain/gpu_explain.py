"""`lathe explain` on an NVIDIA GPU: measured times, captured kernels, steps and ncu."""

import importlib.util
import shutil
import sys
import unittest
from pathlib import Path

from explaining import BOTH, KERNELS, ExplainTest, line_with, places
from support import BUILD, has_cuda_gpu, main, skip_file

APP = Path(__file__).with_name("triton_app.py")
HAS_TRITON = all(importlib.util.find_spec(name) for name in ("torch", "triton"))

MAIN = """
int main() {
    float *in, *out;
    cudaMalloc(&in, 32 << 20), cudaMalloc(&out, 4 << 20), cudaMemset(in, 1, 32 << 20);
    strided<<<4096, 256>>>(8, 0, in, out);
    return cudaDeviceSynchronize();
}
"""

STEP = """
import lathe, torch, triton_app
x, y, z = torch.rand(8 << 20, device="cuda"), torch.empty(1 << 20, device="cuda"), torch.empty(1 << 20, device="cuda")
def step():
    triton_app.gather_column[(1024,)](x, y, 8, BLOCK=1024)
    triton_app.gather_column[(1024,)](y, z, 1, BLOCK=1024)
explanation = lathe.explain(step)
print(explanation)
assert explanation.causes[0].kind == "uncoalesced" and explanation.fusions[0].steps == [1, 2]
"""


class OnGpu(ExplainTest):
    def test_times_are_measured(self):
        explanation = self.lathe_json("explain", *BOTH)
        self.assertTrue(explanation["measured"])
        self.assertEqual(explanation["time_ns"], round(explanation["result"]["time"]["median_ns"]))
        self.assertEqual({kind for kind, _ in places(explanation)[:2]}, {"uncoalesced", "bank-conflict"})

    def test_addresses_come_from_the_devices_memory(self):
        values = "index=iota:1<<20,in=random:1<<20,out=out:1<<20"
        counts = self.lathe_json("explain", KERNELS, "-k", "gather", "-a", values, "-b", 256, "-o", "1<<20")["counts"]
        self.assertEqual(counts["load_sectors"], 1 << 18)

    @unittest.skipUnless(shutil.which("ncu"), "needs ncu")
    def test_stalls_or_the_reason_for_none(self):
        explanation = self.lathe_json("explain", *BOTH, "--profile")
        self.assertTrue(explanation["causes"])
        if "stalls" not in explanation:
            self.skipTest(explanation["missing"][-1])
        self.assertAlmostEqual(sum(explanation["stalls"].values()), 1)

    @unittest.skipUnless(shutil.which("nvcc"), "needs nvcc")
    def test_a_captured_program_without_lines(self):
        self.write("app.cu", f'#include "{KERNELS}"\n{MAIN}')
        self.run_program("nvcc", "-arch=sm_75", "app.cu", "-o", "app")
        self.lathe("capture", "--into", "cases", "--", "./app")

        explanation = self.lathe_json("explain", "cases/strided")
        self.assertEqual(explanation["counts"]["load_sectors"], 1 << 20)
        self.assertEqual(Path(explanation["causes"][0]["file"]).name, "kernel.ptx")

    @unittest.skipUnless(HAS_TRITON, "needs PyTorch and Triton")
    def test_captured_triton_kernels(self):
        self.lathe("capture", "-k", "gather_column", "-k", "product", "--into", "cases", "--", sys.executable, APP)
        cause = self.lathe_json("explain", "cases/gather_column")["causes"][0]
        self.assertEqual(
            (cause["kind"], cause["file"], cause["line"]), ("uncoalesced", str(APP), line_with(APP, "strided load"))
        )

        work = self.lathe_json("explain", "cases/product")["work"]
        self.assertEqual((work["flops"], work["arithmetic"]), (2 * 2048**3, "tensor"))

    @unittest.skipUnless(HAS_TRITON, "needs PyTorch and Triton")
    def test_a_python_function(self):
        self.run_program(
            sys.executable, "-B", "-c", STEP, env={"PYTHONPATH": f"{BUILD}/share/lathe/python:{APP.parent}"}
        )


if __name__ == "__main__":
    if not has_cuda_gpu():
        skip_file("needs an NVIDIA GPU")
    main()
