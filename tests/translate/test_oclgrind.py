"""Checked kernels under Oclgrind: the right ones are clean, and a wrong one is named by its own source line."""

from pathlib import Path

from support import BUILD, ROOT, LatheTest, main, skip_file

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


class UnderOclgrind(LatheTest):
    def findings(self, name):
        log = self.folder / "log"
        environment = {"OCL_ICD_VENDORS": str(DRIVER), "LATHE_DEVICE": "opencl:0:0", "OCLGRIND_DATA_RACES": "1",
                       "OCLGRIND_CHECK_API": "1", "OCLGRIND_LOG": str(log)}
        self.run_program(BUILD / "tests/translate_test_kernels", "checked", ROOT / "tests/translate/kernels" / name, env=environment)
        return log.read_text()

    def test_kernels_without_races_are_clean(self):
        self.assertEqual(self.findings("race_free.cu"), "")

    def test_a_race_is_placed_in_the_cuda_source(self):
        findings = self.findings("faulty.cu")
        self.assertIn("data race at local memory", findings)
        self.assertRegex(findings, r"line 7 .*faulty\.cu")


if not DRIVER.exists():
    skip_file("Oclgrind is not installed")
main()
