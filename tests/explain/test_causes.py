"""`lathe explain` names the cause that was planted, and none in a good kernel."""

import re
import unittest

from explaining import BOTH, HAS_NVCC, KERNELS, PLANTED, ExplainTest, line_with, places, planted_flags
from support import main


class Causes(ExplainTest):
    def assert_found(self, name):
        line = line_with(PLANTED, f"// cause: {name} ")
        kind = re.search(rf"// cause: {name} (\S+)", PLANTED.read_text())[1]
        explanation = self.explain(PLANTED, "-k", name, *planted_flags(name))

        self.assertEqual(places(explanation)[:1], [(kind, line)], name)
        self.assertEqual(explanation["causes"][0]["file"], str(PLANTED))
        self.assertGreater(explanation["causes"][0]["gain"], 1.2)
        return explanation

    def test_one_of_each_kind(self):
        limits = {
            "add_by_columns": "l2-cache",
            "invert_bytes": "latency",
            "double_columns": "shared-memory",
            "one_total": "atomics",
            "block_totals": "shared-memory",
            "moving_window": "l2-cache",
            "damp": "arithmetic",
            "scramble": "arithmetic",
            "idle_shared": "latency",
            "few_blocks": "latency",
        }
        for name, limit in limits.items():
            with self.subTest(name):
                self.assertEqual(self.assert_found(name)["limit"], limit)

        # Which of these two limits them depends on how far the compiler unrolls their loops.
        for name in ("every_eighth", "one_block_more"):
            self.assertIn(self.assert_found(name)["limit"], ("arithmetic", "instructions"))

    @unittest.skipUnless(HAS_NVCC, "needs NVIDIA's assembler")
    def test_spills(self):
        self.assert_found("many_sums")

    def test_the_advised_padding_removes_the_conflicts(self):
        self.assertIn("'tile' with 1 element after every 32", self.assert_found("turn_tiles")["causes"][0]["advice"])
        padded = self.explain(PLANTED, "-k", "turn_tiles", *planted_flags("turn_tiles"), "-D", "FIXED=1")
        self.assertEqual((padded["counts"]["bank_conflicts"], padded["causes"]), (0, []))

    def test_two_causes_in_ten_lines(self):
        expected = {
            ("uncoalesced", line_with(KERNELS, "the strided load")),
            ("bank-conflict", line_with(KERNELS, "the conflicting load")),
        }
        self.assertEqual(set(places(self.explain(*BOTH))[:2]), expected)

        text = self.lathe("explain", *BOTH, env=self.no_devices()).stdout
        self.assertLessEqual(len([line for line in text.splitlines() if "missing" not in line]), 10)
        self.assertIn("32-way conflicts in 'tile'", text)

    def test_good_kernels(self):
        saxpy = [KERNELS, "-k", "saxpy", "-a", "n=1<<24,a=2,x=random:n,y=random:n", "-b", 256, "-o", "n"]
        polynomial = [PLANTED, "-k", "good_polynomial", *planted_flags("good_polynomial")]
        tiny = [KERNELS, "-k", "square", "-a", "in=random:256,out=out:256", "-b", 256, "-g", 1]
        for flags, limit in [(saxpy, "memory"), (polynomial, "arithmetic"), (tiny, "launch")]:
            explanation = self.explain(*flags)
            self.assertEqual(
                (explanation["limit"], explanation["causes"], explanation["nothing_to_gain"]), (limit, [], True)
            )
        self.assertIn("nothing to gain here", self.lathe("explain", *saxpy, env=self.no_devices()).stdout)

    def test_constants_that_differ_between_lanes(self):
        for index, kinds in [("random:n:0:1024", ["uncoalesced"]), ("zeros:n", [])]:
            flags = ["--let", "n=1<<22", "-a", f"index={index},table=random:1024,out=out:n", "-b", 256, "-o", "n"]
            causes = self.explain(KERNELS, "-k", "look_up", *flags)["causes"]
            self.assertEqual([cause["kind"] for cause in causes if "constant" in cause["evidence"]], kinds)

    def test_opencl(self):
        source = self.write(
            "columns.cl",
            """kernel void columns(int n, global const float *in, global float *out, local float *tile) {
                   int x = get_global_id(0), y = get_global_id(1), own = get_local_id(1) * 32 + get_local_id(0);
                   tile[own] = in[mad24(x, n, y)];
                   barrier(CLK_LOCAL_MEM_FENCE);
                   out[y * n + x] = tile[own ^ 1];
               }""",
        )
        values = "n=8192,in=random:n*n,out=out:n*n,tile=local:256"
        explanation = self.lathe_json("explain", source, "-a", values, "-b", "32,8", "-o", "n,n")
        self.assertEqual(places(explanation)[0], ("uncoalesced", 3))
        self.assertEqual(explanation["counts"]["load_sectors"], 8192 * 8192)


if __name__ == "__main__":
    main()
