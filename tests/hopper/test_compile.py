"""The rungs compile, and the compiler did what their speed depends on."""

import re

import nvcc
from support import ROOT, LatheTest, main, skip_file


class CompileTest(LatheTest):
    def kernels(self, rung):
        """Compiles a rung for Hopper, and gives the compiler's report on each kernel."""
        done = self.run_program(*nvcc.command("-c", "-Xptxas=-v", "-Werror=all-warnings", ROOT / "suites" / rung))
        report = done.stdout + done.stderr
        self.assertNotRegex(report, r"C75\d\d", "wgmma was serialised, or setmaxnreg ignored")
        spills = re.findall(r"properties for \w+multiply\w+\s+\d+ bytes stack frame, (\d+) bytes spill", report)
        self.assertLessEqual(max(map(int, spills), default=0), 16, report)
        return " ".join(re.findall(r"entry function '(\w+)'", report))

    def test_fp32(self):
        names = self.kernels("gemm/automatic.cu")
        self.assertEqual(names.count("4simt8multiply"), 7)
        self.assertEqual(names.count("5split8multiply"), 2)
        self.assertEqual(names.count("8streamed8multiply"), 3)
        self.assertEqual(names.count("6hybrid8multiply"), 1)
        self.assertNotIn("bf16", names)

    def test_bf16(self):
        names = self.kernels("gemm-bf16/wgmma_tma.cu")
        self.assertEqual(names.count("4bf168multiply"), 8)
        self.assertNotIn("simt", names)

    def test_sum(self):
        self.assertIn("sum_all", self.kernels("reduce/single_launch.cu"))

    def test_other_rungs_and_targets(self):
        """The Hopper kernels are empty in other targets, so a program for several GPUs builds."""
        for rung in ("gemm/stream_k.cu", "gemm/split_fp16.cu", "gemm/streamed_fp16.cu", "gemm-bf16/wgmma_tma.cu"):
            with self.subTest(rung):
                self.run_program(*nvcc.command("-ptx", ROOT / "suites" / rung, target="-arch=compute_75"))

    def test_bindings_under_nvrtc(self):
        headers = "".join(f"#include <kat/hopper/{path.name}>\n" for path in (ROOT / "include/kat/hopper").iterdir())
        kernel = "__global__ void elect(int *out) { *out = kat::hopper::elect_one(); }\n"
        report = self.lathe("inspect", self.write("elect.cu", headers + kernel), "--arch", "sm_90a").stdout
        self.assertIn("elect", report)


if __name__ == "__main__":
    if not nvcc.NVCC:
        skip_file("no nvcc")
    main()
