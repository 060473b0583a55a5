"""Results that jump, where rounding may pick the side but a wrong comparison may not; and faults below any tolerance."""

from support import ROOT, LatheTest, main

SOURCE = ROOT / "tests/run/kernels/jumps.cu"
REFERENCES = """
#include <math.h>
#define EACH for (int i = 0; i < n; i++)
void quantize(int n, const double *x, int *y) { EACH y[i] = floor(x[i] * 1000); }
void round_to_steps(int n, const double *x, double *y) { EACH y[i] = rint(x[i] / 0.003) * 0.003; }
void histogram(int n, const double *x, int *y) { EACH y[(int)((x[i] + 1) * 5)]++; }
void gate(int n, double limit, const double *x, double *y) {
    EACH y[i] = (x[i] > 0) + 2 * (x[i] < 6) + 4 * (fabs(x[i]) > limit);
}
void bucket(int n, const double *x, const double *borders, int *y) {
    EACH y[i] = (x[i] >= borders[0]) + (x[i] >= borders[1]) + (x[i] >= borders[2]);
}
void copy(int n, const float *x, float *y) { EACH y[i] = x[i]; }
void heat(int n, const double *x, const double *power, double *y) { EACH y[i] = 0.9 * x[i] + 0.3 * power[i]; }
void loss(int n, const double *x, double *y) { EACH *y += 1 + x[i] * x[i]; }
"""


class Jumps(LatheTest):
    def check(self, kernel, bug, arguments, *flags):
        self.write("ref.c", REFERENCES)
        launch = ("-k", kernel, "-a", f"bug={bug},{arguments}", "-b1", "-g1", "-n1", "--check-budget", "600")
        return self.lathe_json("run", SOURCE, *launch, "--reference", f"ref.c:{kernel}", *flags, code=min(bug, 1))

    def fault(self, *args):
        return next(finding for finding in self.check(*args)["findings"] if finding["severity"] == "error")

    def test_a_quantiser_may_round_either_way_but_no_more(self):
        arguments = "n=200000,x=random:n,y=out:n"
        self.assertGreater(self.check("quantize", 0, arguments)["accuracy"]["y"]["on_edges"], 0)
        for bug in (1, 2):
            self.assertEqual(self.fault("quantize", bug, arguments, "--quick")["kind"], "mismatch")

    def test_floats_that_are_rounded_to_steps(self):
        arguments = "n=400000,x=random:n,y=out:n"
        self.assertGreater(self.check("round_to_steps", 0, arguments)["accuracy"]["y"]["on_edges"], 0)
        self.assertEqual(self.fault("round_to_steps", 1, arguments, "--quick")["kind"], "mismatch")

    def test_a_histogram_with_an_edge_at_zero(self):
        arguments = "n=100000,x=random:n,y=zeros:10"
        self.assertIn("tiny", self.check("histogram", 0, arguments)["checks"]["draws"])
        self.assertEqual(self.fault("histogram", 1, arguments, "--quick")["kind"], "mismatch")

    def test_comparisons_are_tried_at_their_thresholds(self):
        arguments = "n=300,limit=2.5,x=random:n:-8:8,y=out:n"
        self.assertIn("thresholds", self.check("gate", 0, arguments)["checks"]["draws"])
        self.assertEqual(
            [self.fault("gate", bug, arguments)["draw"] for bug in (1, 2, 3)], ["ends", *["thresholds"] * 2]
        )
        self.check("gate", 0, arguments.replace("2.5", "2.4"))

    def test_inputs_are_tried_at_the_fixed_inputs_that_they_are_compared_with(self):
        arguments = "n=300,x=random:n,borders=[-0.3,0.1,0.7],y=out:n"
        self.assertIn("thresholds", self.check("bucket", 0, arguments)["checks"]["draws"])
        self.assertEqual(self.fault("bucket", 1, arguments)["draw"], "thresholds")

    def test_a_stray_read_that_changes_nothing(self):
        arguments = "n=300,x=random:n,y=out:n"
        if self.check("copy", 0, arguments)["device"]["is_gpu"]:
            self.skipTest("global memory is traced only on a CPU")
        self.assertRegex(self.fault("copy", 1, arguments)["message"], r"past the end of 'x'.*jumps\.cu:\d+")

    def test_a_minor_input_that_is_rounded(self):
        arguments = "n=1000,x=random:n:320:340,power=random:n,y=out:n"
        self.assertEqual(self.check("heat", 0, arguments)["findings"], [])
        self.assertIn("the low bits of 'power'", self.fault("heat", 1, arguments)["message"])
        self.assertIn(
            "fit in a narrower type", self.fault("heat", 2, "n=1000,x=random:n,power=zeros:n,y=out:n")["message"]
        )

    def test_one_term_that_a_long_sum_leaves_out(self):
        arguments = "n=100000,x=random:n,y=out:1"
        self.assertEqual(self.check("loss", 0, arguments)["findings"], [])
        for bug, place in enumerate(("first", "last"), 1):
            self.assertIn(f"leaves out the {place} term", self.fault("loss", bug, arguments)["message"])


if __name__ == "__main__":
    main()
