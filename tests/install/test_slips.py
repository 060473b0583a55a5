"""What a hurried user types either works or is told the way out."""

from support import BIN, LatheTest, main

KERNELS = """#ifndef KERNELS_CL
#define KERNELS_CL
#define FIXED 2
#ifndef FREE
#define FREE 2
#endif
/* #define FREE 3
#define FREE 4 */
kernel void one(global const int *x, global int *y) { y[get_global_id(0) + 4 * get_global_id(1)] = FIXED * FREE * *x; }
kernel void two(global const int *x, global int *y) { one(x, y); }
#endif
"""
CASE = "lathe: 1\nsource: k.cl\nkernel: one\nblock: 4x2\ngrid: 1\nargs: {x: 'fill:1:1', y: 'out:8'}\nsamples: 1\n"
REFUSED = {
    "launch/k.cl": "`lathe run launch/k.cl` runs that",
    "run launch --ref r.py": "did you mean --reference?",
    "run launch --use_fast_math": "-O hands one to the compiler",
    "run launch -O3": "kernels are optimised unless -G",
    "run launch -std=c++98": "unknown language standard 'c++98'",
    "run launch two": "a kernel -k",
    "run launch -a x=100": "such as random:N",
    "run launch/k.cl -k one": "-a x=random:n",
    "bench launch/case.yaml": "this is a case, for `lathe run`",
    "inspect launch --json launch/k.cl": "is an input",
    "tune launch -P FREE=2 --expect y=want.bin --csv want.bin": "is an input",
    "tune launch -P FREE=2 --csv - --json -": "--json needs a file",
}


class Slips(LatheTest):
    def setUp(self):
        super().setUp()
        self.write("launch/k.cl", KERNELS)
        self.write("launch/case.yaml", CASE)
        self.write("want.bin", bytes(32))

    def test_errors_name_the_way_out(self):
        for command, advice in REFUSED.items():
            with self.subTest(command):
                self.assertIn(advice, self.lathe(*command.split(), code=2).stderr)

    def test_help_and_version(self):
        self.assertEqual(self.lathe("help", "tune").stdout, self.lathe("tune", "--help").stdout)
        version = self.lathe("--version").stdout
        self.assertRegex(version, r"^lathe \d+\.\d+\.\d+\n$")
        for name in ["kernel-runner", "gemm", "reduce", "kff", "logga"]:
            self.assertEqual(self.run_program(BIN / name, "--version").stdout, version)

    def test_a_folder_is_its_case_and_a_bare_word_a_kernel(self):
        compared = self.lathe_json("compare", "launch", "two")
        self.assertEqual([compared[side]["kernel"] for side in "ab"], ["one", "two"])
        self.assertEqual(compared["a"]["launches"][0]["block"], [4, 2, 1])

    def test_a_macro_that_the_source_defines_itself(self):
        self.write("launch/CASE.YAML", CASE + "tune: {params: {FIXED: [2], FREE: [2]}}\n")
        warning = "lathe: warning: k.cl:3 defines FIXED itself, and its value wins; put it inside #ifndef FIXED"
        tuned = self.lathe("tune", "launch/CASE.YAML", "--csv", "-")
        self.assertTrue(tuned.stdout.startswith("FIXED,FREE,status"), tuned.stdout)
        for done in [tuned, self.lathe("run", "launch", "-DFIXED=2,FREE=2")]:
            self.assertEqual([line for line in done.stderr.splitlines() if "defines" in line], [warning])


if __name__ == "__main__":
    main()
