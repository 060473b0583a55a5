"""Searches that compile much: CUDA templates, checkers and the examples."""

from support import ROOT, main
from tuning_support import TuneTest

TEMPLATE = """
template <typename T, int ITEMS> __global__ void twice(int n, int step, const float *x, float *y) {
    for (int item = 0; item < ITEMS; item += step)
        for (int i = (blockIdx.x * blockDim.x + threadIdx.x) * ITEMS + item, j = i; j < i + step && j < n; j++)
            y[j] = T(2) * x[j] + OFFSET;
}
"""


class Sources(TuneTest):
    def test_template_arguments_kernel_arguments_and_options(self):
        self.write("twice.cu", TEMPLATE)
        found = self.lathe_json("tune", "twice.cu", "-k", "twice<REAL,ITEMS>", "-a", "n=1000", "-a", "step=1", "-a",
                                "x=random:n", "-a", "y=out:n", "-b", 32, "-o", "ceil_div(n,ITEMS)", "--param",
                                "REAL=float", "--param", "ITEMS=2,4", "--param", "step=1,2", "--param",
                                "options=-DOFFSET=0,-DOFFSET=1", "--restrict", "step < ITEMS", "--header", "best.h")
        statuses = {(*entry["configuration"].values(), entry["status"]) for entry in found["results"]}
        self.assertEqual(statuses, {("float", items, step, option, status) for items, step in [(2, 1), (4, 1), (4, 2)]
                                    for option, status in [("-DOFFSET=0", "ok"), ("-DOFFSET=1", "check-failed")]})
        self.assertFalse([entry for entry in found["results"] if "same_as" in entry])
        self.assertIn("#define TUNED_REAL float\n", (self.folder / "best.h").read_text())

    def test_a_checker_keeps_the_macros_that_it_uses(self):
        for macro in ["FACTOR", "(MODE == 2 ? 2 : FACTOR)"]:
            self.write("check.c", "const char *check(const int *x, const int *y, const int *y_before) {\n"
                       f'    return y[0] - y_before[0] == {macro} * x[0] ? 0 : "wrong sum";\n}}')
            found = self.tune("--param", "MODE=0,2", "-D", "FACTOR=2", "--checker", "check.c:check")
            self.assertEqual([entry.get("error", "ok")[-9:] for entry in found["results"]], ["ok", "wrong sum"])

    def test_the_examples(self):
        for name in ["transpose", "gemm"]:
            found = self.lathe_json("tune", ROOT / f"examples/tune/{name}.yaml", "-a", "n=64", "--evaluations", 2)
            self.assertEqual([entry["status"] for entry in found["results"]], ["ok", "ok"])


if __name__ == "__main__":
    main()
