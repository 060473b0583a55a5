"""The seeded damage of test_parsers.c, for much longer and under ASan and UBSan."""

import subprocess

from support import ROOT, LatheTest, main


class Fuzz(LatheTest):
    def test_parsers(self):
        sources = [*ROOT.glob("src/base/*.c"), *ROOT.glob("src/case/*.c"), ROOT / "tests/base/test_parsers.c"]
        self.run_program("cc", "-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-D_GNU_SOURCE", '-DLATHE_VERSION="0"',
                         f"-I{ROOT}/src", *sources, "-o", "fuzz", "-lcmocka", "-lyaml", "-ljansson", "-lxxhash", "-lzstd", "-lm")
        done = subprocess.run(self.folder / "fuzz", cwd=ROOT, env={"LATHE_FUZZ_ROUNDS": "15"}, capture_output=True, text=True, errors="replace")
        self.assertEqual(done.returncode, 0, done.stderr[-4000:])


if __name__ == "__main__":
    main()
