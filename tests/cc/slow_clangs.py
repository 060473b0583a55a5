"""Which clang `lathe cc` takes, and the programs under the newest. The other tests use the one on PATH."""

import shutil
import unittest
from pathlib import Path

from program_runner import PROGRAMS, QUICK, ProgramTest
from support import BIN, main

HOMES = sorted((path.parents[1] for path in Path("/usr/lib").glob("llvm-[1-9][0-9]/bin/clang")), key=str)
USUAL = Path(shutil.which("clang")).resolve().parents[1]


@unittest.skipUnless(HOMES and HOMES[-1] != USUAL, "no clang is newer than the one on PATH")
class NewestClang(ProgramTest):
    def version_taken(self, *options, home=""):
        self.write("version.cu", "__clang_major__")
        done = self.run_program(BIN / "cocl", "-E", "version.cu", *options, env={"CLANG_HOME": home})
        return f"llvm-{done.stdout.split()[-1]}"

    def test_the_newest_is_taken(self):
        self.assertEqual(self.version_taken(), HOMES[-1].name)
        self.assertEqual(self.version_taken(home=str(USUAL)), USUAL.name)

    def test_openmp_takes_the_newest_that_has_its_library(self):
        with_openmp = [home for home in HOMES if (home / "lib/libomp.so").exists()]
        self.assertEqual(self.version_taken("-Xcompiler", "-fopenmp"), with_openmp[-1].name)

    def test_programs(self):
        self.check_programs([*QUICK, "narrow", "libcudacxx"], BIN / "cocl", "--clang-home", HOMES[-1])

    def test_thrust_compiles(self):
        self.run_program(BIN / "cocl", "--clang-home", HOMES[-1], "-c", PROGRAMS / "thrust.cu", timeout=900)


main()
