"""Builds and runs the programs that test <lathe/kernels.cuh> and kat's Hopper bindings."""

import nvcc
from support import LatheTest, main, skip_file


class KernelsTest(LatheTest):
    def check(self, name, *options, arguments=(), target=nvcc.HOPPER):
        self.run_program(*nvcc.command("-O1", nvcc.HERE / f"{name}.cu", "-o", name, *options, target=target))
        self.assertIn("0 failures", self.run_program(self.folder / name, *arguments).stdout)

    def check_on_hopper(self, name, *options):
        if self.run_program("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").stdout.split()[0] != "9.0":
            self.skipTest("needs Hopper")
        self.check(name, *options)

    def test_portable_in_an_older_target(self):
        self.check("portable", arguments=["--every-shape"], target="-arch=compute_75")

    def test_portable(self):
        self.check("portable", arguments=["--every-shape"], target="-arch=native")

    def test_split(self):
        self.check_on_hopper("split", "-lcublas")

    def test_streamed(self):
        self.check_on_hopper("streamed")

    def test_fast_math(self):
        self.check_on_hopper("fast_math", "--use_fast_math")

    def test_complex(self):
        self.check_on_hopper("complex")

    def test_bf16(self):
        self.check_on_hopper("bf16")

    def test_at_scale(self):
        self.check_on_hopper("at_scale")

    def test_bindings(self):
        self.check_on_hopper("bindings")


if __name__ == "__main__":
    if not nvcc.NVCC:
        skip_file("no nvcc")
    main(needs_gpu=True)
