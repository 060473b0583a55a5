"""The translator on NVIDIA's OpenCL, with and without inline PTX, and its tests' own expectations on the CUDA driver."""

import re
from concurrent.futures import ThreadPoolExecutor

from random_kernels import RandomKernelTest
from support import BUILD, ROOT, main


class OnNvidia(RandomKernelTest):
    def environments(self):
        device = re.search(r"^(opencl:\d+:\d+)\s+NVIDIA", self.lathe("devices").stdout, re.MULTILINE)[1]
        return [{"LATHE_DEVICE": device}, {"LATHE_DEVICE": device, "LATHE_PLAIN_OPENCL": "1"}]

    def test_random_kernels_against_nvcc(self):
        native, plain = self.environments()
        forms = [{**plain, "LATHE_KERNEL_FORM": form} for form in ("loops", "steps")]
        self.compare(range(300, 320), [native, plain, *forms], ("nvcc", "-arch=native", "--fmad=false"))

    def test_instructions_and_kernels(self):
        runs = [(program, env) for env in [{"LATHE_DEVICE": "cuda:0"}, *self.environments()]
                for program in (["instructions"], ["kernels", "plain" if "LATHE_PLAIN_OPENCL" in env else "automatic"])]

        def check(program, env):
            self.run_program("env", "-C", ROOT, BUILD / f"tests/translate_test_{program[0]}", *program[1:], env=env)

        with ThreadPoolExecutor(len(runs)) as pool:
            for run, outcome in [(run, pool.submit(check, *run)) for run in runs]:
                with self.subTest(run):
                    outcome.result()


main(needs_gpu=True)
