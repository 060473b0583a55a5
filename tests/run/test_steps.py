"""Cases of several steps: copies, fills and host functions, on one queue or several."""

from support import LatheTest, main

SOURCES = {
    "k.cl": "kernel void add(global const float *x, global float *y) { y[get_global_id(0)] += x[get_global_id(0)]; }",
    "k.cu": """
        __global__ void add(const float *x, float *y) { y[threadIdx.x] += x[threadIdx.x]; }
        void add_twice(const float *x, float *y) { add<<<1, 4>>>(x, y); add<<<1, 4>>>(x, y); }
    """,
}
HEAD = """
block: 4
grid: 1
samples: 3
args: {x: [1, 2, 3, 4], y: "zeros<f32>:4"}
let: {t: "zeros<f32>:4", bits: "zeros<u32>:2"}
"""


class Steps(LatheTest):
    def write_case(self, steps, source="k.cl", more=""):
        self.write(source, SOURCES[source])
        items = "".join(f"\n  - {step}" for step in steps)
        self.write("case.yaml", f"source: {source}{HEAD}{more}\nlaunches:{items}\n")

    def values(self, name, *flags):
        result = self.lathe_json("run", "case.yaml", "--print", name, *flags)
        return next(row["values"] for row in result["arguments"] if row["name"] == name)

    def test_copies_and_fills_run_in_order(self):
        for source in SOURCES:
            steps = [
                "{fill: {to: y, value: 1.5}}",
                "{kernel: add}",
                "{copy: {from: y+1, to: t, bytes: 8, to-offset: 4}}",
                "{kernel: add, args: {y: '@t'}}",
            ]
            self.write_case(steps, source)
            self.assertEqual(self.values("t"), [1, 5.5, 7.5, 4])

    def test_a_fill_with_a_width_writes_that_integer(self):
        self.write_case(["{kernel: add}", "{fill: {to: bits, value: 0xab, width: 1, offset: 2, bytes: 4}}"])
        self.assertEqual(self.values("bits"), [0xABAB0000, 0xABAB])

    def test_copies_follow_a_swap(self):
        self.write_case(["{copy: {from: y, to: t}}", "{kernel: add, args: {y: '@t'}}"], more="repeat: 3\nswap: [y, t]")
        self.assertEqual(self.values("t"), [3, 6, 9, 12])

    def test_queues_wait_for_the_steps_that_they_name(self):
        size = 1 << 22
        self.write("k.cl", SOURCES["k.cl"])
        self.write(
            "case.yaml",
            f"""
            source: k.cl
            block: 256
            overall: {size}
            samples: 5
            args: {{x: "zeros:{size}", y: "zeros:{size}"}}
            let: {{t: "zeros<f32>:{size}"}}
            repeat: 2
            expect: {{t: "fill:{size}:9", y: "fill:{size}:9"}}
            launches:
              - {{fill: {{to: x, value: 2}}, queue: 1, name: left}}
              - {{fill: {{to: y, value: 7}}, queue: 2, name: right}}
              - {{kernel: add, after: [left, right], name: sum}}
              - {{copy: {{from: y, to: t}}, queue: 1, after: sum}}
            """,
        )
        rows = self.lathe_json("run", "case.yaml")["launches"]
        self.assertEqual([row["queue"] for row in rows], [1, 2, 0, 1])
        self.assertEqual(rows[3]["copy"], {"from": "y", "to": "t", "bytes": 4 * size})
        for row in rows:
            self.assertGreater(row["median_ns"], 0)
            self.assertGreaterEqual(row["gap_ns"], 0)

    def test_a_host_function_is_a_step(self):
        self.write_case(["{kernel: add}", "{host: 'k.cu:add_twice'}", "{kernel: add}"], "k.cu")
        self.assertEqual(self.values("y"), [4, 8, 12, 16])

    def test_a_reference_has_steps_too(self):
        reference = "reference: {launches: [{copy: {from: x, to: y}}, {kernel: add}]}"
        self.write_case(["{kernel: add}", "{kernel: add}"], more=reference)
        self.lathe("run", "case.yaml")
        self.write_case(["{kernel: add}"], more=reference)
        self.lathe("run", "case.yaml", code=1)

    def test_a_saved_case_keeps_its_steps(self):
        self.write_case(["{fill: {to: y, value: 2}, name: first}", "{kernel: add, queue: 1, after: first}"])
        self.lathe("run", "case.yaml", "--save-case", "saved.yaml")
        (self.folder / "saved.yaml").replace(self.folder / "case.yaml")
        self.assertEqual(self.values("y"), [3, 4, 5, 6])

    def test_a_long_list_fits_a_screen(self):
        self.write_case(["{kernel: add}", "{copy: {from: y, to: t}}"] * 40)
        summary = self.lathe("run", "case.yaml").stdout
        self.assertLess(len(summary.splitlines()), 24)
        self.assertIn("40 x add", summary)
        self.assertIn("40 x copies", summary)

    def test_bad_steps_name_their_line(self):
        refusals = {
            "{copy: {from: x}}": "a copy needs `to`",
            "{copy: {from: x, to: nowhere}}": "there is no buffer 'nowhere'",
            "{copy: {from: x, to: bits}}": "16 bytes from byte 0 on do not fit 'bits'",
            "{copy: {from: y, to: y+1, bytes: 8}}": "overlap",
            "{copy: {from: x, to: y}, block: 4}": "a copy cannot also have `block`",
            "{fill: {to: y, value: 1, width: 3}}": "the width must be 1, 2, 4 or 8",
            "{fill: {to: y, value: 1, bytes: 6}}": "multiples of the value's 4 bytes",
            "{fill: {to: y, offset: 17}}": "past the 16 bytes",
            "{fill: {to: bits, value: -1}}": "does not fit",
            "{kernel: add, after: later}": "no earlier step has the name 'later'",
            "{kernel: add, name: first}": "an earlier step has the name 'first' too",
            "{kernel: add, queue: 32}": "from 0 to 31",
        }
        for step, message in refusals.items():
            with self.subTest(step):
                self.write_case(["{kernel: add, name: first}", step])
                result = self.lathe_json("run", "case.yaml", code=2)
                self.assertIn(message, result["error"])
                self.assertEqual(result["error_location"], {"file": "case.yaml", "line": 10, "column": 0})

    def test_a_bad_setting_fails_before_the_build(self):
        self.write("broken.cl", "this does not compile")
        for flag in "--cache=lukewarm", "--samples=0", "--timeout=-1", "--rtol=1e-", "--flops=2*", "-ax=random:":
            with self.subTest(flag):
                self.lathe("run", "broken.cl", "--compile-only", flag, code=2)
        self.lathe("run", "broken.cl", "--compile-only", "--samples=n", code=3)


class Aggregates(LatheTest):
    def test_inner_braces_may_be_left_out_and_wide_integers_take_numbers(self):
        self.write(
            "k.cu",
            """
            struct Wrapped { struct { float re, im; } data; };
            __global__ void k(Wrapped z, __int128 wide, unsigned __int128 halves, long long *y) {
                y[0] = z.data.re, y[1] = z.data.im, y[2] = wide, y[3] = wide >> 64, y[4] = halves, y[5] = halves >> 64;
            }
            """,
        )
        flags = ("run", "k.cu", "-b1", "-g1", "-n1", "-az={3,4}", "-ay=out:6", "-awide=-5")
        result = self.lathe_json(*flags, "-ahalves={6,7}", "--print", "y")
        self.assertEqual(result["arguments"][-1]["values"], [3, 4, -5, -1, 6, 7])
        self.assertIn("does not fit", self.lathe(*flags, "-ahalves=-1", code=2).stderr)


if __name__ == "__main__":
    main()
