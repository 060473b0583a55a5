"""Many time steps in one pass: the same bits, what is tested at run time, and what is refused."""

import shutil

from fusing import EXAMPLES
from passing import SMALL_PASSES, PassesTest
from support import ROOT, main

PROGRAM = """#include "%s"
__global__ void relax(float *to, const float *from, const int *table, int n, int width) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y;
    if (x >= width)
        return;
    %s
}
int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 4096, width = argc > 2 ? atoi(argv[2]) : n, *table;
    float *a = new_field(n * n, 1, 0, 1), *b = new_field(n * n, 2, 0, 1);
    cudaMalloc(&table, n * sizeof *table);
    for (int step = 0; step < (argc > 3 ? atoi(argv[3]) : 21); step++) {
        relax<<<dim3((n + 31) / 32, n), 32>>>(b, a, table, n, width);
        float *written = b; b = a; a = written;
    }
    print_digest("a", a, n * n);
    print_digest("b", b, n * n);
}
"""


class Passes(PassesTest):
    def fuse_body(self, body):
        self.write("relax.cu", PROGRAM % (EXAMPLES / "harness.cuh", body))
        return self.fuse("relax.cu", "--steps", 3, "-DROWS=1", "-DDEPTH=2")

    def test_a_random_program(self):
        self.check_random_stencils(3, 1, rank=2, steps=3, sizes=[(270, 24, 1, 12)])

    def test_a_boundary_that_was_guessed_wrongly_keeps_the_launches(self):
        # With the default sizes this wraps around the row; with a smaller width it reads beyond the points.
        report = self.fuse_body("to[y * n + x] = 0.5f * (from[y * n + x] + from[y * n + (x > 0 ? x - 1 : n - 1)]);")
        self.assertIn("periodic along: x", report)
        self.assert_same_results("relax.cu", "relax.new.cu", [(24, 24), (24, 20)])
        self.assertIn("does not hold: passes_probe", self.results(self.folder / "fused", (24, 20))[1])

    def test_arrays_that_are_only_read_may_change_places(self):
        body = "int i = y * n + x; if (x > 0) to[i] = 0.5f * (from[i] + from[i - 1]) + gain[i] - loss[i];"
        program = PROGRAM % (EXAMPLES / "harness.cuh", body)
        program = program.replace("const int *table,", "const float *gain, const float *loss,")
        program = program.replace(
            "cudaMalloc(&table, n * sizeof *table);",
            "float *gain = new_field(n * n, 3, 0, 1), *loss = new_field(n * n, 4, 0, 1);",
        )
        program = program.replace("table, n, width);", "gain, loss, n, width); float *t = gain; gain = loss; loss = t;")
        self.write("relax.cu", program)
        self.assertIn("become 1 pass", self.fuse("relax.cu", "--steps", 3))
        self.assert_same_results("relax.cu", "relax.new.cu", [(24, 24, 13)])

    def test_the_default_plan_waits_until_passes_can_pay(self):
        self.fuse_body("if (x > 0) to[y * n + x] = 0.5f * (from[y * n + x] + from[y * n + x - 1]);")
        original, fused = self.build("original", "relax.cu"), self.build("fused", "relax.new.cu")
        for steps, uses_passes in ((30, False), (970, True)):
            found, messages = self.results(fused, (12, 12, steps), LATHE_FUSE_PLAN="fastest")
            self.assertEqual(found, self.results(original, (12, 12, steps))[0])
            self.assertEqual("on the chip" in messages, uses_passes, messages)

    def test_what_is_not_a_stencil_is_refused_by_name(self):
        for body, reason in (
            ("to[y * n + x] = from[y * n + x] + from[y * n + table[x]];", "'a' is not read here at a fixed distance"),
            ("to[y * n + x] = from[y * n + x] + table[(int)from[y * n + x]];", "an index that the data may decide"),
            ("float v = from[y * n + x]; while (v > 1) v /= 2; to[y * n + x] = v;", "may depend on the data"),
            ("atomicAdd(&to[y * n + x], from[y * n + x]);", "updated atomically"),
            ("to[y * n + x] = from[y * n + (x > 0 ? x - 1 : n / 2)];", "far from the point, at a boundary"),
        ):
            with self.subTest(body):
                self.assertRegex(self.fuse_body(body), f"many steps in one pass: .*{reason}")

    def test_the_plan_lists_the_passes_and_may_be_edited(self):
        shutil.copytree(ROOT / "tests" / "formats" / "fuse-1-passes", self.folder, dirs_exist_ok=True)
        self.assertIn("chosen at run time: 5, 2\n", self.fuse("drift.cu", "--from", "code"))
        self.assertIn(", 5, 1, true, ", (self.folder / "drift.new.cu").read_text())
        self.assertNotIn("1 pass", self.set_passes("drift").stdout)

        for old, new, reason in (
            ("steps: 2", "steps: 30", "the halo of so many steps fills its tile"),
            ("warps: 1", "warps: 2", "in two dimensions a tile has one warp"),
            ("columns: 2", "columns: 3", "a thread has 1, 2 or 4 columns"),
            ("blocks: 8", "blocks: 0", "'blocks' must be a number from 1 to 32"),
            ("edge_rows", "edge_row", "a pass needs a whole number for 'edge_rows'"),
        ):
            with self.subTest(new):
                errors = self.set_passes("drift", SMALL_PASSES[2].replace(old, new), code=2).stderr
                self.assertRegex(errors, rf"plan.yaml:\d+.*{reason}")

    def test_a_size_that_the_trace_has_lost_is_compared_in_each_step(self):
        body = "to[y * n + x] = 0.5f * (from[y * n + (x + 1) % n] + from[(y + 1) % n * n + x]);"
        program = PROGRAM % (EXAMPLES / "harness.cuh", body)
        program = program.replace("    float *a", "    long address = (long)&n;\n    float *a")
        self.write("relax.cu", program.replace("table, n, width);", "table, n, n); *(int *)address -= step == 14;"))
        self.assertIn("periodic along: x, y", self.fuse("relax.cu", "--steps", 3))
        self.assert_same_results("relax.cu", "relax.new.cu", [(24, 24, 14), (24, 24, 30)])

    def test_a_rare_wait_adds_no_wait_to_other_interruptions(self):
        program = PROGRAM % (EXAMPLES / "harness.cuh", "to[y * n + x] = from[y * n + x];")
        for condition, has_stand_in in (("if (step % 9 == 0)", False), ("", True)):
            self.write(
                "relax.cu", program.replace("a = written;", f"a = written; {condition} cudaDeviceSynchronize();")
            )
            self.assertIn("become 1 pass", self.fuse("relax.cu", "--steps", 3))
            self.assertEqual("for the waits that stood" in (self.folder / "relax.new.cu").read_text(), has_stand_in)

    def test_steps_that_only_their_waits_keep_in_order_are_refused(self):
        program = PROGRAM % (EXAMPLES / "harness.cuh", "to[y * n + x] = from[y * n + x];")
        program = program.replace(
            "    for (int step",
            "    cudaStream_t streams[2];\n    cudaStreamCreate(&streams[0]);\n"
            "    cudaStreamCreate(&streams[1]);\n    for (int step",
        )
        self.write(
            "relax.cu",
            program.replace(
                ", 32>>>(b, a, table, n, width);",
                ", 32, 0, streams[step % 2]>>>(b, a, table, n, width); cudaDeviceSynchronize();",
            ),
        )
        self.assertIn("its stream may change from step to step", self.fuse("relax.cu"))


if __name__ == "__main__":
    main()
