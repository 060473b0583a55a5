"""The translator on other makers' drivers for the CPU, and through the compilers for AMD's and Intel's GPUs.

Nothing here runs on such a GPU. scripts/setup-drivers installs what is needed."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, ROOT, LatheTest, main

KERNELS = ROOT / "tests/translate/kernels"
DRIVERS = BUILD / "drivers"


class DriverTest(LatheTest):
    def find(self, folder, pattern):
        found = sorted(folder.glob(pattern))
        if not found:
            self.skipTest(f"no {pattern} in {folder}")
        return found[0]

    def driver(self, pattern, **settings):
        return {"OCL_ICD_VENDORS": str(self.find(DRIVERS, pattern)), "LATHE_DEVICE": "opencl:0:0", **settings}

    def run_test(self, name, *arguments, env=None):
        return self.run_program(
            "env", "-C", ROOT, BUILD / f"tests/translate_test_{name}", *arguments, env=env, timeout=900
        )


class OnTheCpu(DriverTest):
    def intel(self, **settings):
        return self.driver("intel-cpu/lib/**/libintelocl.so", **settings)

    def test_intel(self):
        for name in "race_free", "racing", "lockstep":
            self.run_test("kernels", "automatic", KERNELS / f"{name}.cu", env=self.intel())

    def test_sub_groups_of_both_widths(self):
        for is_wide, size in ("0", 32), ("1", 64):
            env = self.intel(LATHE_WIDE_SUB_GROUPS=is_wide, LATHE_DUMP_OPENCL="1", TMPDIR=str(self.folder))
            self.run_test("kernels", "direct", KERNELS / "whole_warps.cu", env=env)
            self.assertIn(f"intel_reqd_sub_group_size({size})", (self.folder / "0.cl").read_text())
            self.run_test("kernels", "direct", KERNELS / "lockstep.cu", env=env)

    def test_pocl_7(self):
        for name in "race_free", "racing", "whole_warps", "functions":
            self.run_test("kernels", "automatic", KERNELS / f"{name}.cu", env=self.driver("pocl7/lib/libpocl.so.2"))

    def test_rusticl(self):
        # It has no doubles or 64-bit atomics, and is slow to build the steps form.
        env = self.driver("rusticl/**/libRusticlOpenCL.so.1", RUSTICL_ENABLE="llvmpipe", LP_CL="1")
        names = "transposes_in_shared_memory", "generic_pointers", "scans_segments", "barriers_after_some_return"
        self.run_test("kernels", "automatic", KERNELS / "race_free.cu", *names, env=env)
        self.run_test("kernels", "automatic", KERNELS / "whole_warps.cu", "odd_rows_vote", env=env)


class ForGpus(DriverTest):
    def translations(self, maker):
        names = "race_free", "racing", "lockstep", "independent", "matrices", "whole_warps", "bulk_copies", "functions"
        refusals = self.run_test("targets", self.folder, *(KERNELS / f"{name}.cu" for name in names)).stdout
        for refusal in refusals.splitlines():
            self.assertRegex(refusal, r"\.intel\.cl: .*cl_khr_fp64")

        sources = sorted(self.folder.glob(f"*.{maker}.cl"))
        self.assertGreater(len(sources), 60)
        return sources

    def test_amd(self):
        libraries = self.find(Path("/usr/lib"), "*/amdgcn/bitcode")
        clang = self.find(Path("/usr/bin"), "clang-15")  # of the LLVM that Debian 12 made those with

        def compile_for(processor, source):
            flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={processor}", f"--rocm-device-lib-path={libraries}"]
            self.run_program(clang, *flags, "-cl-std=CL2.0", "-w", "-O1", "-c", "-o", "/dev/null", source)

        # A GPU of each family, whose wavefronts have 64 and 32 lanes. They take turns, to halve the time.
        sources = self.translations("amd")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_for, ["gfx90a", "gfx1030"] * len(sources), sources))

    def test_intel(self):
        ocloc = self.find(DRIVERS, "intel-gpu/usr/bin/ocloc")
        env = {"LD_LIBRARY_PATH": str(self.find(DRIVERS, "intel-gpu/**/libocloc.so").parent)}

        def compile_for_arc(source):
            self.run_program(
                ocloc, "-q", "-device", "dg2-g10", "-options", "-cl-std=CL3.0 -w", "-file", source, env=env
            )

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_for_arc, self.translations("intel")))


main()
