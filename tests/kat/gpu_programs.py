"""kat's device tests on an NVIDIA GPU, compiled by nvcc and by NVRTC."""

import unittest

from kat_support import INCLUDE, NVCC, PROGRAMS, ProgramTest, in_parallel, nvrtc
from support import main


@unittest.skipUnless(NVCC, "needs nvcc")
class OnGpu(ProgramTest):
    def test_programs(self):
        capability = self.run_program("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").stdout.split()[0]
        arch = "sm_" + capability.replace(".", "")

        def build_and_run(source):
            program = self.folder / source.stem
            self.run_program(NVCC, "-std=c++17", f"-arch={arch}", f"-I{INCLUDE}", source, "-o", program)
            self.assert_passes(source.stem, program, has_va_list=True)
            cubin, log = nvrtc(source.read_text(), f"-I{PROGRAMS}", arch=arch)
            self.assertIsNotNone(cubin, log)
            self.assert_passes(source.stem, program, self.write(f"{source.stem}.cubin", cubin), has_va_list=True)

        in_parallel(build_and_run, sorted(PROGRAMS.glob("*.cu")))


main(needs_gpu=True)
