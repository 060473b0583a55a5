"""References, tolerances, sweeps and comparisons."""

import json
import random

import numpy as np

from support import ROOT, LatheTest, main

PLAIN = ROOT / "tests/run/kernels/plain.cl"
SCALE = ("run", PLAIN, "-k", "scale", "-a", "n=1000,a=3,y=random:n", "-b4", "-on", "-n2")


def kinds(result):
    return [(finding["kind"], finding["argument"]) for finding in result["findings"]]


class References(LatheTest):
    def test_python_by_return_value_and_in_place(self):
        self.write("ref.py", "def returned(a, y): return a * y.astype('f8')\ndef in_place(y, a): y *= a\ndef wrong(y): return {'y': y * 3.01}\n")
        for function in ("returned", "in_place"):
            self.assertEqual(self.lathe_json(*SCALE, "--reference", f"ref.py:{function}")["findings"], [])
        result = self.lathe_json(*SCALE, "--reference", "ref.py:wrong", code=1)
        self.assertEqual((kinds(result), "time" in result), ([("mismatch", "y")], False))
        self.assertTrue(self.lathe_json(*SCALE, "--reference", "ref.py:wrong", "--time-anyway", code=1)["time"]["failed_checks"])
        self.lathe(*SCALE, "--reference", "ref.py:wrong", "--rtol", "y=0.01")

    def test_allowed_mismatches_are_shown_and_cannot_cover_all_of_the_work(self):
        self.write("few.cl", "kernel void few(global int *y) { if (get_global_id(0) < 3) y[get_global_id(0)] = 1; }")
        flags = ("run", "few.cl", "-a", "y=zeros:8", "-b8", "-g1", "-n1", "--expect", "y=[1,1,1,1,0,0,0,0]")
        self.assertIn("'y' differs in 1 value, as --max-mismatch allows", self.lathe(*flags, "--max-mismatch", "3").stdout)
        self.assertEqual(kinds(self.lathe_json(*flags, "--max-mismatch", "4", code=1))[-1], ("vacuous", None))

    def test_an_output_that_the_baseline_lacks_is_named(self):
        for name, value in (("z", 2), ("renamed", 3)):
            self.write(f"{name}.cl", f"kernel void k(global int *y, global int *{name}) {{ *y = 1; *{name} = {value}; }}")
            self.write(f"{name}.yaml", f"{{lathe: 1, source: {name}.cl, block: 1, grid: 1, args: {{y: 'out:1', {name}: 'out:1'}}}}")
        self.assertEqual(kinds(self.lathe_json("compare", "z.yaml", "renamed.yaml", "-n2")["b"]), [("not-compared", "renamed")])

    def test_python_takes_every_name_that_a_host_function_does(self):
        self.write("ref.py", "def bridged(data, factor=1): data *= factor\ndef named(data, a): return {'data': a * data}\n"
                             "def spare(y, threes): return y * threes\ndef whole(y, p): return p.q.a * y\ndef tail(y, rest, a): y[:10] *= a; rest *= a\n")
        for flags in (("ref.py:bridged", "--reference-arg", "data=@y,factor=a"), ("ref.py:named", "--reference-arg", "data=@y"),
                      ("ref.py:spare", "--let", "threes=fill<f32>:n:3"), ("ref.py:tail", "--let", "rest=@y+10"),
                      ("ref.py:whole", "--let", "p.q.a=3")):
            with self.subTest(flags):
                result = self.lathe_json(*SCALE, "--reference", *flags)
                self.assertEqual((result["findings"], list(result["accuracy"])), ([], ["y"]))
        self.assertIn("no parameter 'facter'", self.lathe(*SCALE, "--reference", "ref.py:bridged", "--reference-arg", "data=@y,facter=3", code=2).stderr)

    def test_python_answers_follow_the_files_that_it_reads(self):
        self.write("lib/factors.py", "FIRST = 1\n")
        self.write("ref.py", "import sys, numpy\nsys.path.append('lib')\nimport factors\n"
                             "def reference(y): return factors.FIRST * numpy.loadtxt('second.txt') * y\n")
        for name, text, code in (("second.txt", "3", 0), ("second.txt", "1", 1), ("lib/factors.py", "FIRST = 3\n", 0)):
            self.write(name, text)
            self.lathe(*SCALE, "--reference", "ref.py", code=code)

    def test_python_that_starts_a_program_is_not_cached(self):
        self.write("ref.py", "import subprocess\ndef reference(y): return int(subprocess.check_output(['cat', 'factor'])) * y\n")
        for factor, code in (("3", 0), ("4", 1)):
            self.write("factor", factor)
            self.lathe(*SCALE, "--reference", "ref.py", code=code)

    def test_python_errors_are_shown(self):
        self.write("ref.py", "def f(y):\n    return y / nothing\ndef g(z): pass\ndef h(y): return y[1:]\ndef i(y): return {}\n")
        for function, words in (("f", "line 2"), ("g", "'z' is none of the case's names"), ("h", "has 999"), ("i", "empty")):
            self.assertIn(words, self.lathe(*SCALE, "--reference", f"ref.py:{function}", code=2).stderr)

    def test_the_ways_of_a_cpp_reference(self):
        self.write("ref.cpp", """
            struct Vector { float *begin, *end; };
            void by_reference(const int &n, const double &a, float *y) { for (int i = 0; i < n; i++) y[i] *= a; }
            void by_vector(Vector &y) { *y.begin = 0; }
            void quits(float *y) { __builtin_exit(7); }
            """)
        self.assertEqual(self.lathe_json(*SCALE, "--reference", "ref.cpp:by_reference")["findings"], [])
        self.assertIn("holds float in the case, but Vector here", self.lathe(*SCALE, "--reference", "ref.cpp:by_vector", code=2).stderr)
        self.assertIn("ended its process, with exit code 7", self.lathe(*SCALE, "--reference", "ref.cpp:quits", code=4).stderr)

    def test_long_dot_product_passes_against_doubles(self):
        self.write("ref.c", "void dot(double *result, const double *y, const double *x, long n) { for (long i = 0; i < n; i++) *result += x[i] * y[i]; }\n"
                            "void short_dot(double *result, const double *y, const double *x, long n) { dot(result, y, x, n - 1); }")
        flags = ("run", PLAIN, "-k", "dot_product", "-a", "n=8192,x=random:n,y=random:n,result=out:1,partial=local:4", "-b4", "-g1", "-n1")
        for seed in (0, 451, 2130):  # with the last two the terms cancel to a thousandth of the usual sum
            self.lathe(*flags, "--reference", "ref.c:dot", "--seed", seed)
            self.lathe(*flags, "--reference", "ref.c:short_dot", "--seed", seed, code=1)

    def test_checker_sees_before_and_after(self):
        self.write("check.c", """const char *tripled(int n, const float *y, const float *y_before) {
            for (int i = 0; i < n; i++) if (y[i] != 3 * y_before[i]) return "not tripled";
            return 0; }""")
        self.lathe(*SCALE, "--checker", "check.c")
        self.assertIn("not tripled", self.lathe(*SCALE, "--checker", "check.c", "-a", "a=2", code=1).stderr)

    def expect(self, values, expected, *flags, code=0):
        np.save(self.folder / "y.npy", np.array(values, np.float32))
        np.save(self.folder / "want.npy", np.array(expected, np.float64))
        return self.lathe_json(*SCALE, "-a", "n=len(y),a=-1,y=y.npy", "--expect", "y=want.npy", *flags, code=code)

    def test_special_values(self):
        self.expect([1, np.inf, np.nan], [-1, -np.inf, np.nan])
        for got, want in ((np.nan, 1), (1, np.nan), (np.inf, np.inf), (-3e38, np.inf)):
            self.expect([1, got], [-1, want], "--atol", "1e30", code=1)

    def test_one_huge_value_does_not_loosen_the_rest(self):
        self.expect([1e20, 1, 1, 1], [-1e20, -1, -1, -1.01], code=1)

    def test_masked_values_do_not_loosen_the_rest(self):
        self.expect([1e9] * 9 + [1, 2], [-1e9] * 9 + [-1, -3], code=1)
        self.expect([5e5, 6e5, 7e5, 1], [-5e5, -6e5, -7e5, -3], "--check", "y: i == 3", code=1)

    def test_a_small_member_does_not_hide_behind_large_ones(self):
        self.write("body.cl", "typedef struct { float x, y, v; } Body;\nkernel void k(global Body *b) { *b = (Body){900, 800, 0.001f}; }")
        for speed, expected in (("0.002", [("mismatch", "b")]), ("0.00100001", [])):
            result = self.lathe_json("run", "body.cl", "-b1", "-g1", "-n1", "-a", "b=out:1", "--expect", f"b=[{{900,800,{speed}}}]", code=len(expected))
            self.assertEqual(kinds(result), expected)

    def test_a_float_that_integer_division_spoils_is_named(self):
        for values, names in (("a=1/root", ["a"]), ("a=half", ["a"]), ("a=3/2*1.0", ["a"]), ("y=random:n:-1/n:1", ["y"]),
                              ("a=1.0/tiles,y=random:n+1/2", []), ("a=floor(3/2)", []), ("a=n/2", [])):
            result = self.lathe_json(*SCALE, "--let", "root=sqrt(64),half=1/2,tiles=n/32", "-a", values)
            self.assertEqual(kinds(result), [("truncated", name) for name in names], values)

    def test_an_output_without_an_answer_is_named(self):
        result = self.lathe_json("run", PLAIN, "-k", "two_outputs", "-a", "y=out:1,z=out:1", "-b1", "-g1", "-n1", "--expect", "y=[1]")
        self.assertEqual(kinds(result), [("not-compared", "z")])

    def test_a_constant_that_nobody_sets_is_named(self):
        self.write("k.cu", "__constant__ float weights[2], bias = 1, unread;\n"
                           "__global__ void k(float *y) { y[threadIdx.x] = weights[threadIdx.x] + bias; }\n")
        flags = ("run", "k.cu", "-a", "y=out:2", "-b2", "-g1", "-n1")
        self.assertIn("__constant__ weights, which was never set", self.lathe(*flags).stderr)
        self.assertEqual(self.lathe_json(*flags, "-a", "weights=[1,2]")["findings"], [])

    def test_max_mismatch(self):
        values, expected = list(range(1, 101)), [5, 5] + list(range(-3, -101, -1))
        for allowed, code in (("1", 1), ("2", 0), ("y=2%", 0), ("1%", 1)):
            self.expect(values, expected, "--max-mismatch", allowed, code=code)

    def test_weak_checks_are_called_so(self):
        self.assertEqual(kinds(self.expect([1, 2, 3, 4, 50], [-1, -2, -3, -4, -50], "--atol", "10")), [("weak-check", "y")])
        self.assertIn(("vacuous", None), kinds(self.expect([1, 2], [-1, -2], "--atol", "10", code=1)))

    def test_a_kernel_is_no_reference_for_itself(self):
        for flags, expected in (((), [("weak-check", None)]), (("--reference-block", "8"), [])):
            self.assertEqual(kinds(self.lathe_json(*SCALE, "--reference", f"{PLAIN}:scale", *flags)), expected)

    def test_only_chosen_elements_count(self):
        flags = ("run", PLAIN, "-k", "lower_triangle", "-a", "n=8,t=out:[n,n]", "-b4,4", "-on,n", "-n1")
        self.assertEqual(self.lathe_json(*flags, code=1)["findings"][0]["picture"][:2], [".#######", "..######"])
        self.assertEqual(self.lathe_json(*flags, "--check", "t: j<=i")["findings"], [])

    def test_unwritten_is_a_warning_without_out(self):
        result = self.lathe_json("run", PLAIN, "-k", "add", "-a", "n=2,x=[1,2,3],y=[1,2,3]", "-b4", "-g1", "-n1", "--print", "z")
        self.assertEqual((kinds(result), result["arguments"][-1]["values"]), ([("unwritten", "z")], [2, 4, 0]))

    def test_sweep_names_the_smallest_failure(self):
        flags = ("run", PLAIN, "-k", "whole_blocks_only", "-a", "n=64,y=out:n", "-b4", "-on", "-n1", "--sweep", "n")
        self.assertEqual(self.lathe_json(*flags, code=1)["sweep"][0]["smallest_failing"], 7)
        self.assertEqual(self.lathe_json(*flags, "--require", "n % 4 == 0")["sweep"][0]["tried"][:3], [4, 8, 12])


class Compare(LatheTest):
    def result(self, name, median, seed):
        generator = random.Random(seed)
        samples = [round(median * generator.lognormvariate(0, 0.02)) for _ in range(200)]
        self.write(name, json.dumps({"lathe": 1, "status": "ok", "time": {"samples_ns": samples}}))

    def test_stored_results(self):
        self.result("a.json", 1e5, 1)
        self.result("same.json", 1e5, 2)
        self.result("slow.json", 1.05e5, 3)
        self.assertIn("noise", self.lathe("compare", "a.json", "same.json", "--fail-if-slower", "0%").stdout)
        comparison = self.lathe_json("compare", "a.json", "slow.json", "--fail-if-slower", "3%", code=1)
        self.assertTrue(comparison["interval"][0] < 1.05 < comparison["interval"][1] and comparison["faster"] == "a")
        self.lathe("compare", "a.json", "slow.json", "--fail-if-slower", "8%")
        self.lathe("compare", "slow.json", "a.json", "--fail-if-slower", "3%")

    def test_sources_must_agree(self):
        self.write("a.yaml", f"source: {PLAIN}\nkernel: scale\nargs: {{n: 100, a: 2, y: 'random:n'}}\nblock: 4\noverall: n\n")
        kernel = "__kernel void scale(__global float *y, float a, int n) { y[get_global_id(0)] *= %s; }"
        self.write("same.cl", kernel % "a")
        self.write("other.cl", kernel % "a + 1")
        comparison = self.lathe_json("compare", "a.yaml", "same.cl", "-n", "9")
        self.assertEqual([len(comparison[side]["time"]["samples_ns"]) for side in "ab"], [9, 9])
        self.assertIn("differs from the baseline", self.lathe("compare", "a.yaml", "other.cl", code=1).stderr)


if __name__ == "__main__":
    main()
