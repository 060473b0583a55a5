"""The translator on NVIDIA's OpenCL, with and without inline PTX, and its tests' own expectations on the CUDA driver."""

import re

from random_kernels import RandomKernelTest
from support import BUILD, ROOT, main


class OnNvidia(RandomKernelTest):
    def environments(self):
        device = re.search(r"^(opencl:\d+:\d+)\s+NVIDIA", self.lathe("devices").stdout, re.MULTILINE)[1]
        return [{"LATHE_DEVICE": device}, {"LATHE_DEVICE": device, "LATHE_PLAIN_OPENCL": "1"}]

    def test_random_kernels_against_nvcc(self):
        self.compare(range(300, 320), self.environments(), ("nvcc", "-arch=native", "--fmad=false"))

    def test_instructions_and_kernels(self):
        for environment in [{"LATHE_DEVICE": "cuda:0"}, *self.environments()]:
            form = "plain" if "LATHE_PLAIN_OPENCL" in environment else "automatic"
            self.run_program("env", "-C", ROOT, BUILD / "tests/translate_test_instructions", env=environment)
            self.run_program("env", "-C", ROOT, BUILD / "tests/translate_test_kernels", form, env=environment)


main(needs_gpu=True)
