"""Built programs on an NVIDIA GPU, where the new kernels must repeat the assembler's contractions."""

import os
import shutil

import slow_kernel_kinds
from applying import BuiltProgramTest
from support import main, skip_file
from test_built_programs import SOLVER

PTX = ("-gencode", "arch=compute_75,code=compute_75")


class OnNvidia(BuiltProgramTest):
    COMPILER = ("nvcc", "-O2")

    def test_random_applications(self):
        first, end = map(int, os.environ.get("FUSE_SEEDS", "0:6").split(":"))
        saved = 0
        for seed in range(first, end):
            with self.subTest(seed=seed):
                flags = ["-use_fast_math"] if seed % 3 == 0 else []
                saved += self.try_random_application(seed, "-arch=native", *PTX, *flags)
        self.assertGreater(saved, 0)

    def test_tables_waits_and_managed_memory(self):
        self.build(SOLVER, "-DFACTOR=1", *PTX)
        self.fuse("wait")
        self.assertEqual(self.apply("wait")["launches_after"], 6)
        self.assertEqual(self.apply("wait", "resize")["runs"], 3)
        self.assertEqual(self.apply("wait", "time")["runs"], 0)
        self.assertEqual(self.apply("wait", "managed")["runs"], 0)

    def test_ptx_that_is_compressed_for_speed(self):
        self.build(SOLVER, "-DFACTOR=1", "--compress-mode=speed", *PTX)
        self.fuse()
        self.assertEqual(self.apply()["runs"], 6)

    def test_a_program_with_no_ptx_is_told_the_flag(self):
        self.build(SOLVER, "-DFACTOR=1", "-arch=native")
        self.assertIn("-gencode arch=compute_", self.lathe("fuse", "--", "./application", code=2).stderr)


class KernelKindsOnNvidia(slow_kernel_kinds.KernelKinds):
    COMPILER = OnNvidia.COMPILER
    FLAGS = ("-arch=native", *PTX)


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        skip_file("no nvcc")
    main(needs_gpu=True)
