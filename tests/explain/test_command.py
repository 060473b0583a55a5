"""`lathe explain` as a command: wrong kernels, steps, the page, comparisons and bad input."""

import json
from html.parser import HTMLParser

from explaining import BOTH, KERNELS, ExplainTest, line_with
from support import ROOT, main

SQUARE = [KERNELS, "-k", "square", "-a", "in=fill:64:3,out=out:64", "-b", 64, "-g", 1]
ROUNDABOUT = ["-k", "roundabout", "-a", "four=4,scratch=scratch:128,in=random:1024,out=out:128"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.pictures, self.text = set(), [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.pictures += [value for name, value in attributes if name == "aria-label"]

    def handle_data(self, data):
        self.text += data


class WrongKernels(ExplainTest):
    def test_wrong_comes_first(self):
        wrong = [*SQUARE, "--expect", "out=fill:64:8"]
        explanation = self.lathe_json("explain", *wrong, code=1)
        self.assertEqual(
            (explanation["status"], explanation["limit"], explanation["causes"]), ("check-failed", None, [])
        )

        done = self.lathe("explain", *wrong, code=1)
        self.assertIn("FAILED: mismatch", done.stdout.splitlines()[1])
        self.assertNotIn("nothing to gain", done.stdout)

        anyway = self.lathe_json("explain", *wrong, "--time-anyway", code=1)
        self.assertEqual((anyway["status"], anyway["limit"]), ("check-failed", "launch"))

        right = self.lathe_json("explain", *SQUARE, "--expect", "out=fill:64:9")
        self.assertTrue(right["result"]["checked_against"])
        self.assertNotIn("not_checked", right)

    def test_a_case_that_is_too_large_for_a_cpu_says_so(self):
        self.assertIn("--always-check", self.lathe_json("explain", *BOTH)["not_checked"])

    def test_strays_in_the_sample(self):
        square = line_with(KERNELS, "in[i] * in[i]")
        for kind, line, flags in [
            ("out-of-bounds-write", square, ["-k", "square", "-a", "in=random:1<<28,out=out:(1<<28)-1", "-b", 256]),
            ("out-of-bounds-read", square, ["-k", "square", "-a", "in=random:(1<<28)-1,out=out:1<<28", "-b", 256]),
            ("out-of-bounds", line_with(KERNELS, "passed[threadIdx.x] ="), [*ROUNDABOUT, "-b", 128]),
        ]:
            findings = self.explain(KERNELS, *flags, "-o", "1<<28", code=1)["result"]["findings"]
            self.assertIn((kind, line), [(finding["kind"], finding["line"]) for finding in findings])


class Steps(ExplainTest):
    def case(self, size, launches):
        names = {"n": size, "a": "random<f32>:8*n", "index": "scratch<i32>:n"} | dict.fromkeys("bcde", "scratch<f32>:n")
        case = {"lathe": 1, "source": str(KERNELS), "block": 256, "overall": "n", "let": names, "launches": launches}
        return self.write("steps.yaml", json.dumps(case))

    def test_ranking_and_fusion(self):
        chain = [("square", "a", "b"), ("square", "b", "c"), ("smooth", "c", "d"), ("mix_all", "d", "e")]
        case = self.case(1 << 16, [{"kernel": name, "args": {"in": f"@{a}", "out": f"@{b}"}} for name, a, b in chain])
        explanation = self.explain(case)
        self.assertEqual(explanation["steps"][0]["name"], "mix_all")
        self.assertEqual(explanation["causes"][0]["step"], 4)

        reasons = {tuple(fusion["steps"]): fusion["reason"] for fusion in explanation["fusions"]}
        self.assertEqual(sorted(reasons), [(1, 2), (2, 3)])
        self.assertIn("the same block", reasons[1, 2])
        self.assertIn("neighbours' parts of 'c'", reasons[2, 3])
        self.assertIn("steps 1 (square) and 2 (square)", self.lathe("explain", case, env=self.no_devices()).stdout)

    def test_a_step_sees_what_the_one_before_wrote(self):
        launches = [
            {"kernel": "make_index", "args": {"stride": 8}},
            {"kernel": "gather", "args": {"in": "@a", "out": "@b"}},
        ]
        case = self.case(1024, launches)
        gather = next(step for step in self.lathe_json("explain", case)["steps"] if step["name"] == "gather")
        self.assertEqual(gather["counts"]["load_sectors"], 1024 // 8 + 1024)
        self.assertIn("an earlier step", " ".join(self.explain(case)["missing"]))


class Outputs(ExplainTest):
    def test_the_page(self):
        self.lathe("explain", *BOTH, "--html", "page.html", env=self.no_devices())
        page = Page((self.folder / "page.html").read_text())
        self.assertIn('// the strided load <script>alert("&")</script>', page.text)
        self.assertNotIn("script", page.tags)
        self.assertEqual([link for link in page.links if not link.startswith("#")], [])
        for picture in ("The sectors that one warp touches", "The banks that one warp touches", "The roofline"):
            self.assertIn(picture, page.pictures)

    def test_the_members_of_version_1(self):
        stored = json.loads((ROOT / "tests/formats/explanation-1.json").read_text())
        explanation = self.explain(*BOTH)
        self.assertEqual(stored.keys() - explanation.keys(), set())
        self.assertEqual(stored["causes"][0].keys() - explanation["causes"][0].keys(), set())

    def test_comparing(self):
        flags = [
            "--let",
            "stride=8,shift=0,in=random:1<<21,out=out:1<<18",
            "-b",
            256,
            "-o",
            "1<<18",
            "-n",
            3,
            "--quick",
        ]
        report = self.lathe_json(
            "compare", f"{KERNELS}:strided", f"{KERNELS}:square", *flags, "--allow-different-outputs", "--explain"
        )
        self.assertIn("sectors loaded: from 262 k to 32.8 k", report["changes"])
        self.assertTrue([change for change in report["changes"] if change.startswith("gone in B: uncoalesced")])
        self.assertEqual(report["explanations"]["a"]["causes"][0]["kind"], "uncoalesced")

    def test_bad_input(self):
        source = self.write("own.cu", KERNELS.read_text())
        self.lathe("explain", source, *SQUARE[1:], "--html", "own.cu", code=2)
        self.assertEqual(source.read_text(), KERNELS.read_text())

        self.assertIn("two things", self.lathe("explain", *SQUARE, "--html", "x", "--json", "x", code=2).stderr)
        self.assertIn("'in'", self.lathe("explain", KERNELS, "-k", "square", "-b", 1, "-g", 1, code=2).stderr)
        self.assertEqual(
            self.explain(self.write("bad.cu", "__global__ void f() { x; }"), code=3)["status"], "compile-failed"
        )

    def test_stalls_need_a_gpu(self):
        explanation = self.explain(*SQUARE, "--profile")
        self.assertIn("no stall reasons from ncu", explanation["missing"][-1])


if __name__ == "__main__":
    main()
