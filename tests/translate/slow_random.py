"""Many random kernels against the same code on the host, in every form."""

import unittest
from pathlib import Path

from random_kernels import RandomKernelTest
from support import BUILD, ROOT, main

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


class Many(RandomKernelTest):
    def test_as_a_cpu_runs_them(self):
        self.compare(range(16, 40), [{}])

    def test_in_the_other_forms(self):
        self.compare(range(5, 11), [{"LATHE_PLAIN_OPENCL": "1"}, {"LATHE_KERNEL_FORM": "steps", "LATHE_OFFSETS_32BIT": "1"}])

    @unittest.skipUnless(OCLGRIND.exists(), "Oclgrind is not installed")
    def test_on_oclgrind_in_each_form(self):
        driver = {"OCL_ICD_VENDORS": str(OCLGRIND), "LATHE_DEVICE": "opencl:0:0"}
        self.compare(range(40, 52), [{**driver, "LATHE_KERNEL_FORM": form} for form in ("direct", "loops", "steps")])

    def test_the_written_kernels_in_the_other_forms(self):
        for form in "plain", "checked":
            self.run_program("env", "-C", ROOT, BUILD / "tests/translate_test_kernels", form)


main()
