"""The translator on NVIDIA's OpenCL, with and without inline PTX, and its tests' own expectations on the CUDA driver."""

import re
from concurrent.futures import ThreadPoolExecutor

from random_kernels import Generator, RandomKernelTest
from support import BUILD, ROOT, main


class OnNvidia(RandomKernelTest):
    def environments(self):
        device = re.search(r"^(opencl:\d+:\d+)\s+NVIDIA", self.lathe("devices").stdout, re.MULTILINE)[1]
        return [{"LATHE_DEVICE": device}, {"LATHE_DEVICE": device, "LATHE_PLAIN_OPENCL": "1"}]

    def test_random_kernels_against_nvcc(self):
        native, plain = self.environments()
        self.compare(range(300, 320), [native, plain, {**plain, "LATHE_KERNEL_FORM": "steps"}], ("nvcc", "-arch=native", "--fmad=false"))

    def test_random_kernels_in_one_work_item(self):
        # A GPU has no room for the stacks of a whole block in each work-item, so these do not recurse.
        seeds = [seed for seed in range(330, 350) if "mix_into" not in Generator(seed).kernel("k")]
        self.compare(seeds, [{**self.environments()[1], "LATHE_KERNEL_FORM": "loops"}], ("nvcc", "-arch=native", "--fmad=false"))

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
