"""The translation of each test kernel must compile for AMD's GPUs. Nothing here runs on one."""

from concurrent.futures import ThreadPoolExecutor

from support import BIN, ROOT, LatheTest, main

KERNELS = ROOT / "tests" / "translate" / "kernels"


class AmdCompiler(LatheTest):
    def compile_for(self, processor, source):
        self.run_program(
            *("clang", "-target", "amdgcn-amd-amdhsa", f"-mcpu={processor}", "-nogpulib", "-cl-std=CL2.0", "-w"),
            *("-O1", "-c", "-o", "/dev/null", source),
        )

    def test_every_kernel_compiles(self):
        for name in "race_free", "racing", "lockstep", "independent", "matrices":
            self.run_program(BIN / "lathe", "cc", "-c", "--save-temps", KERNELS / f"{name}.cu")

        sources = sorted(self.folder.glob("*.cl"))
        self.assertGreater(len(sources), 60)

        # A GPU of each family, whose wavefronts have 64 and 32 lanes. They take turns, to halve the time.
        processors = ["gfx90a", "gfx1030"] * len(sources)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self.compile_for, processors, sources))


if __name__ == "__main__":
    main()
