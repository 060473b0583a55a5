"""Faults that one draw of inputs and one tolerance hide, and right kernels that must pass all the same."""

import numpy as np
from support import BUILD, ROOT, LatheTest, main

SOURCE = ROOT / "tests/run/kernels/subtle.cl"
REFERENCES = """
#include <math.h>
#define EACH for (int i = 0; i < n; i++)
void largest(int n, const float *x, float *y) { *y = *x; EACH *y = x[i] > *y ? x[i] : *y; }
void argmax(int n, const float *x, int *y) { EACH *y = x[i] > x[*y] ? i : *y; }
void dot_product(int n, const double *x, const double *w, double *y) { EACH *y += x[i] * w[i]; }
void normalize_row(int n, const double *x, double *y) {
    double mean = 0, variance = 0;
    EACH mean += x[i] / n;
    EACH variance += (x[i] - mean) * (x[i] - mean) / n;
    EACH y[i] = (x[i] - mean) / sqrt(variance + 1e-5);
}
void columns(int n, const double *x, double *y) {
    EACH y[3 * i] = 1e5 * (2 + x[i]), y[3 * i + 1] = 1e5 * (2 - x[i]), y[3 * i + 2] = 1e-2 * x[i];
}
void descend(int n, double rate, const double *x, double *y) { EACH y[i] -= rate * x[i]; }
void diffuse(int n, const double *x, double *y) {
    EACH y[i] = x[i] + 1e-5 * (x[(i + n - 1) % n] - 2 * x[i] + x[(i + 1) % n]);
}
void sigmoid(int n, const double *x, double *y) { EACH y[i] = 1 / (1 + exp(-x[i])); }
void quantize(int n, const double *x, int *y) { EACH y[i] = floor(x[i] * 1000); }
void gelu(int n, const double *x, double *y) { EACH y[i] = 0.5 * x[i] * erfc(-x[i] / sqrt(2)); }
void modulate(int n, const double *x, double *y) { EACH y[i] = x[i] * sin(i * 0.1); }
void softmax(int n, const double *x, double *y) {
    double total = 0, top = *x;
    EACH top = fmax(top, x[i]);
    EACH total += exp(x[i] - top);
    EACH y[i] = exp(x[i] - top) / total;
}
"""


def errors(result):
    return [(finding["kind"], finding.get("draw")) for finding in result["findings"] if finding["severity"] == "error"]


class Subtle(LatheTest):
    def check(self, kernel, arguments, *flags, code=0):
        self.write("ref.c", REFERENCES)
        launch = ("-k", kernel, "-a", arguments, "-b1", "-g1", "-n1", "--check-budget", "600")
        return self.lathe_json("run", SOURCE, *launch, "--reference", f"ref.c:{kernel}", *flags, code=code)

    def assert_faults(self, kernel, arguments, faults):
        """Each fault, in the order of `bug`, passes the quick checks and fails the others."""
        self.assertEqual(self.check(kernel, f"bug=0,{arguments}")["findings"], [])
        for bug, fault in enumerate(faults, 1):
            with self.subTest(bug=bug):
                self.check(kernel, f"bug={bug},{arguments}", "--quick")
                result = self.check(kernel, f"bug={bug},{arguments}", code=1)
                self.assertEqual((errors(result), "time" in result), ([fault], False))

    def test_a_maximum(self):
        faults = [("mismatch", "low"), ("mismatch", "extremes"), ("mismatch", "ends"), ("out-of-bounds-read", None)]
        self.assert_faults("largest", "n=5000,x=random:n,y=out:1", faults)

    def test_ties_count_unless_the_case_skips_them(self):
        self.assert_faults("argmax", "n=500,x=random:n,y=out:1", [("mismatch", "ties")])
        self.check("argmax", "bug=1,n=500,x=random:n,y=out:1", "--skip-draws", "ties")

    def test_a_long_sum_and_its_precision(self):
        arguments = "n=40000,x=random:n:0:1,w=random:n:0:1,y=out:1"
        self.assert_faults(
            "dot_product", arguments, [("mismatch", "ends"), ("precision", "low-bits"), ("precision", "ends")]
        )
        for bug in (2, 3):
            self.check("dot_product", f"bug={bug},{arguments}", "--precision", "tf32")
        self.check("dot_product", f"bug=1,{arguments}", "--precision", "tf32", code=1)

    def test_an_epsilon_and_a_slightly_wrong_divisor(self):
        self.assert_faults("normalize_row", "n=2000,x=random:n,y=out:n", [("mismatch", "ends"), ("mismatch", None)])

    def test_a_small_column_of_random_or_given_inputs(self):
        self.assert_faults("columns", "n=1000,x=random:n,y=out:3*n", [("mismatch", None)])
        np.save(self.folder / "x.npy", np.linspace(-1, 1, 1000, dtype=np.float32))
        self.assert_faults("columns", "n=1000,x=x.npy,y=out:[n,3]", [("mismatch", None)])

    def test_a_small_update(self):
        self.assert_faults("descend", "n=1000,rate=1e-5,x=random:n,y=random:n", [("mismatch", None)] * 2)
        self.check("descend", "bug=1,n=1000,rate=1e-5,x=random:n,y=random:n:1:2", "--rtol", "1e-3", code=1)

    def test_a_small_step_from_one_buffer_into_another(self):
        self.assert_faults("diffuse", "n=1000,x=random:n:1:2,y=out:n", [("mismatch", None)] * 2)

    def test_few_bits_left_by_cancellation_are_not_a_narrow_type(self):
        self.check("sigmoid", "n=1000,x=random:n:-20:20,y=out:n")

    def test_integers_on_the_edge_of_a_rounding_need_a_reference_or_an_allowance(self):
        self.check("quantize", "n=200000,x=random:n,y=out:n", "--output", "x=x.npy")
        np.save(self.folder / "y.npy", np.floor(np.load(self.folder / "x.npy").astype(float) * 1000).astype("i4"))

        launch = (
            "run",
            SOURCE,
            "-k",
            "quantize",
            "-a",
            "n=200000,x=x.npy,y=out:n",
            "-b1",
            "-g1",
            "--expect",
            "y=y.npy",
        )
        self.assertIn("--max-mismatch", self.lathe_json(*launch, code=1)["findings"][0]["message"])
        self.lathe_json(*launch, "-n1", "--max-mismatch", "0.1%")

    def test_an_update_below_rounding_shows_where_the_state_is_small(self):
        result = self.check("descend", "bug=1,n=100,rate=2e-9,x=random:n,y=random:n", "--skip-draws", "ties", code=1)
        self.assertEqual(errors(result), [("mismatch", "small-state")])

    def test_right_kernels_with_large_relative_errors_pass(self):
        for kernel, values in (("gelu", "n=5000,x=random:n:-12:4"), ("modulate", "n=4000,x=random:n")):
            with self.subTest(kernel):
                self.check(kernel, f"{values},y=out:n")

    def test_behaviour_beyond_the_ranges_is_only_a_note(self):
        result = self.check("softmax", "n=30000,x=random:n,y=out:n")
        self.assertIn("differs from the reference", result["checks"]["beyond_ranges"])
        self.assertEqual((result["findings"], "time" in result), ([], True))
        self.assertLess(result["accuracy"]["y"]["bits"], result["accuracy"]["y"]["type_bits"])

    def test_given_floats_are_drawn_anew_on_request(self):
        np.save(self.folder / "x.npy", np.linspace(-1, 1, 100, dtype=np.float32))
        self.check("largest", "bug=1,n=100,x=x.npy,y=out:1")
        self.check("largest", "bug=1,n=100,x=x.npy,y=out:1", "--vary", "all", code=1)

    def test_the_budget_limits_the_draws_and_the_result_says_so(self):
        checks = self.check("largest", "bug=1,n=100,x=random:n,y=out:1", "--check-budget", "0")["checks"]
        self.assertEqual(("draws" in checks, "low" in checks["draws_over_budget"]), (False, True))

    def test_a_failure_is_saved_at_its_smallest_size(self):
        smallest = self.check("largest", "bug=1,n=5000,x=random:n,y=out:1", code=1)["smallest_failure"]
        self.assertEqual(smallest["sizes"], {"n": 40})
        again = self.lathe_json("run", smallest["case"], "--print", "x", code=1)
        values = next(row["values"] for row in again["arguments"] if row["name"] == "x")
        self.assertEqual((errors(again), len(values), max(values) < 0), ([("mismatch", "low")], 40, True))
        self.lathe("run", smallest["case"], "-a", "bug=0")

    def test_compare_draws_with_the_first_case_as_the_reference(self):
        case = "source: %s\nkernel: largest\nargs: {bug: %d, n: 100, x: 'random:n', y: 'out:1'}\nblock: 1\ngrid: 1\n"
        self.write("a.yaml", case % (SOURCE, 0))
        self.write("b.yaml", case % (SOURCE, 1))
        self.lathe("compare", "a.yaml", "a.yaml", "-n3")
        self.assertIn("(the draw 'low')", self.lathe("compare", "a.yaml", "b.yaml", "-n3", code=1).stderr)

    def test_a_draw_that_the_reference_cannot_answer_is_left_out(self):
        self.write("ref.py", "def reference(x):\n    assert x.max() > 0\n    return [x.max()] * (1 + (x.min() > 0))\n")
        flags = ("-k", "largest", "-a", "bug=0,n=99,x=random:n,y=out:1", "-b1", "-g1", "-n1", "--check-budget", "600")
        checks = self.lathe_json("run", SOURCE, *flags, "--reference", "ref.py")["checks"]
        self.assertEqual(checks["draws_unanswered"], ["low", "high"])

    def test_a_crash_names_its_draw(self):
        self.write("ref.c", "void ref(const float *x, int *y) { if (!x[1]) __builtin_trap(); *y = x[1] > x[0]; }")
        flags = ("-k", "argmax", "-a", "bug=0,n=2,x=random:3,y=out:1", "-b1", "-g1", "--reference", "ref.c")
        self.assertIn("the reference, on the draw 'ends',", self.lathe("run", SOURCE, *flags, code=4).stderr)

    def test_bad_settings_are_named(self):
        for flag, value in (("--precision", "i32"), ("--draw", "tie"), ("--skip-draws", "al"), ("--vary", "some")):
            self.assertIn(
                f"'{value}'", self.check("argmax", "bug=0,n=9,x=random:n,y=out:1", flag, value, code=2)["error"]
            )


class Helpers(LatheTest):
    def test_the_kernels_that_check_on_a_gpu_compile_as_opencl_c(self):
        folder = BUILD / "share/lathe/kernels"
        self.write("helpers.cl", (folder / "elements.cu").read_text())
        self.lathe("run", "helpers.cl", "-I", folder, "--compile-only")


class Vacuous(LatheTest):
    def run_descend(self, arguments, *flags, code):
        launch = ("-k", "descend", "-b1", "-g1", "-n1")
        return self.lathe_json("run", SOURCE, *launch, "-a", f"bug=0,{arguments}", *flags, code=code)

    def test_what_an_empty_kernel_would_pass_is_no_pass(self):
        self.write("check.c", "int anything(const float *y) { return *y != *y; }")
        for arguments, flags, words in (
            ("n=2,rate=0,x=[1,2],y=[3,4]", ("--expect", "y=[3,4]"), "before the launch"),
            ("n=2,rate=1,x=[1,2],y=[3,4]", ("--expect", "y=[2,2]", "--check", "y: i > 5"), "no element"),
            ("n=2,rate=1,x=[1,2],y=[3,4]", ("--checker", "check.c"), "the checker also accepts"),
        ):
            result = self.run_descend(arguments, *flags, code=1)
            self.assertEqual((errors(result), "time" in result), ([("vacuous", None)], False))
            self.assertIn(words, result["findings"][-1]["message"])

    def test_with_no_reference_a_kernel_is_still_timed(self):
        self.assertIn("time", self.run_descend("n=2,rate=0,x=[1,2],y=[3,4]", code=0))

    def test_gaps_in_an_inferred_output_fail_if_the_reference_fills_them(self):
        self.write("k.cl", "kernel void k(global const float *x, global float *y) { if (*x < 9) y[1] = x[1]; }")
        self.write("ref.py", "def whole(x): return x * [0, 1]\ndef part(x, y): y[1] = x[1]\n")
        flags = ("run", "k.cl", "-a", "x=random:2", "-b1", "-g1", "-n1", "--reference")
        self.assertEqual(errors(self.lathe_json(*flags, "ref.py:whole", code=1)), [("unwritten", None)])
        self.lathe(*flags, "ref.py:part")


if __name__ == "__main__":
    main()
