"""Built programs whose hosts are in Fortran, or run under MPI."""

import json
import shutil

from applying import BuiltProgramTest
from support import ROOT, main

HOSTS = ROOT / "tests/fuse/hosts"


class Hosts(BuiltProgramTest):
    def link(self, compiler, source, library):
        if not shutil.which(compiler):
            self.skipTest(f"no {compiler}")
        self.run_program(compiler, "-c", HOSTS / source, "-o", "host.o")
        self.run_program(*self.COMPILER, HOSTS / "strip.cu", "host.o", library, "-o", "application")

    def test_fortran(self):
        self.link("gfortran", "main.f90", "-lgfortran")
        self.fuse()
        outcome = self.apply()
        self.assertEqual((outcome["launches_before"], outcome["launches_after"]), (24, 6))

        # Fortran's clock, too, makes the held launches run.
        self.assertEqual(self.apply("timed")["runs"], 0)

    def test_each_rank_has_its_own_pattern(self):
        self.link("mpicc.mpich", "ranks.c", "-lmpich")
        ranks = ("mpiexec.mpich", "-n", "2", "./application")

        # The second run would never end, so its recording and its measuring end every rank.
        for steps, seconds in (("9", "600"), ("2000000000", "4")):
            with self.subTest(steps):
                done = self.lathe("fuse", "--force", "--record-seconds", seconds, "--into", "plan", "--", *ranks, steps)
                self.assertEqual(done.stdout.count("1 launch in place of 2"), 2, done.stdout)
                self.assertNotIn("warning", done.stderr)

                applied = self.lathe("apply", "plan", "--json", "r.json", "--", *ranks, "9")
                self.assertEqual(applied.stdout, self.run_program(*ranks, "9").stdout)
                self.assertEqual(json.loads((self.folder / "r.json").read_text())["fusion"]["runs"], 18)


if __name__ == "__main__":
    main()
