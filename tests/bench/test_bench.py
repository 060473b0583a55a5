"""`lathe bench` and `lathe plot` on a user's own suite."""

import csv
import json
import shutil
import xml.etree.ElementTree as ElementTree

from support import ROOT, LatheTest, main

FORMATS = ROOT / "tests" / "formats"
SAMPLE = (FORMATS / "suite" / "suite.yaml").read_text()


def runs(report, size=0):
    return {run["name"]: run for run in report["sizes"][size]["kernels"]}


class SuiteTest(LatheTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(FORMATS / "suite", self.folder / "my suite")

    def bench(self, *args, **settings):
        return self.lathe("bench", "my suite", "-n", 7, *args, **settings)

    def report(self, *args, **settings):
        return json.loads(self.bench(*args, "--json", "-", **settings).stdout)


class Running(SuiteTest):
    def test_table_json_csv_and_plots_agree(self):
        table = self.bench("--json", "r.json", "--csv", "r.csv", "--plot", "r.png", "--plot", "r.svg").stdout
        report = json.loads((self.folder / "r.json").read_text())
        self.assertEqual([entry["size"] for entry in report["sizes"]], [{"n": 1000}, {"n": 4096}])
        simple, several, future = runs(report, 1).values()
        self.assertAlmostEqual(several["bytes_per_second"] * several["median_ns"] / 1e9, 8 * 4096, delta=1)
        self.assertAlmostEqual(several["of_baseline"], simple["median_ns"] / several["median_ns"])
        share = several["bytes_per_second"] / several["peak"]["bytes_per_second"]
        self.assertAlmostEqual(several.get("of_peak"), share if share <= 1 else None)
        self.assertEqual(len(several["result"]["time"]["samples_ns"]), 7)
        self.assertEqual((future["status"], future["reason"]), ("skipped", "needs a later GPU"))
        self.assertEqual(set(runs(report, 0)["several"]["errors"]), {"signed", "large"})
        self.assertEqual(set(several["errors"]), {"signed"})

        self.assertRegex(table, r"GB/s +of simple +of peak")
        self.assertRegex(table, rf"1  several .* {100 * several['of_baseline']:.1f}% .*FP32")
        self.assertIn("skipped: needs a later GPU", table)
        rows = list(csv.DictReader((self.folder / "r.csv").read_text().splitlines()))
        self.assertEqual([(row["n"], row["kernel"]) for row in rows][3:5], [("4096", "simple"), ("4096", "several")])
        self.assertAlmostEqual(float(rows[4]["median_ns"]), several["median_ns"], places=1)
        for name in ("r", "r-roofline"):
            self.assertEqual((self.folder / f"{name}.png").read_bytes()[:4], b"\x89PNG")
            self.assertTrue(ElementTree.parse(self.folder / f"{name}.svg").getroot().tag.endswith("svg"))

    def test_failures_are_marked_and_the_rest_go_on(self):
        self.write("my suite/broken.cl", "__kernel void broken(int n) { nonsense; }")
        added = ("  - {name: wrong, kernel: wrong_when_large}\n  - {name: crash, kernel: crashing}\n"
                 "  - {name: broken, source: broken.cl}\n  - {name: last, kernel: simple}\n")
        self.write("my suite/suite.yaml", SAMPLE + added)
        done = self.bench("--sizes", 1000, "--json", "-", code=1)
        found = runs(json.loads(done.stdout))
        self.assertEqual([found[name]["status"] for name in ("wrong", "crash", "broken", "last")],
                         ["check-failed", "launch-failed", "compile-failed", "ok"])
        self.assertEqual({name for name, run in found.items() if "median_ns" in run}, {"simple", "several", "last"})
        self.assertIn("'large'", found["wrong"]["reason"])
        self.assertIn("nonsense", done.stderr)
        self.assertIn("3 kernels failed: wrong, crash, broken", done.stderr)

    def test_one_kernel_runs_beside_the_baseline(self):
        self.assertEqual(list(runs(self.report("1", "--sizes", 1000))), ["simple", "several"])
        alone = runs(self.report("several", "--sizes", 1000, "--no-baseline"))
        self.assertEqual(list(alone), ["several"])
        self.assertIn("values not checked", alone["several"]["notes"])
        self.assertIn("skipped", self.bench("future", "--no-baseline", code=2).stderr)

    def test_a_kernel_that_is_no_default_runs_when_named(self):
        self.write("my suite/suite.yaml", SAMPLE + "  - {name: rare, kernel: simple, default: n > 1000, needs: name it}\n")
        self.assertEqual(runs(self.report("--sizes", 1000))["rare"]["reason"], "name it")
        self.assertEqual(runs(self.report("rare", "--sizes", 1000))["rare"]["status"], "ok")

    def test_a_slow_kernel_stops_at_the_time_limit(self):
        report = self.report("--time-limit", "1e-12")
        self.assertEqual([runs(report, i)["several"]["status"] for i in (0, 1)], ["ok", "skipped"])

    def test_lasting_load_and_single_calls_are_figures_of_their_own(self):
        run = runs(self.report("0", "--sizes", 1000, "--latency", "--sustained"))["simple"]
        self.assertGreater(min(run["latency_ns"], run["sustained_ns"]), 0)
        self.assertEqual(run["median_ns"], run["result"]["time"]["median_ns"])

    def test_a_saved_case_runs_alone(self):
        self.bench("several", "--sizes", 1000, "-D", "EACH=4", "--save-case", "one.yaml")
        self.assertEqual(self.lathe_json("run", "one.yaml", "-n", 1)["launches"][0]["grid"][0], 4)

    def test_tuned_parameters_serve_their_size(self):
        self.write("my suite/suite.yaml", SAMPLE.replace("EACH: [2, 4]", "EACH: [8, 9]"))
        self.bench("several", "--sizes", 4096, "--tune")
        report = self.report()
        tuned = runs(report, 1)["several"]
        self.assertEqual(tuned["result"]["launches"][0]["grid"][0], 8)
        self.assertIn(tuned["tuned"]["EACH"], ("8", "9"))
        self.assertNotIn("tuned", runs(report, 0)["several"])
        self.assertNotIn("tuned", runs(self.report("--untuned"), 1)["several"])
        self.assertIn("Tesla K20", (self.folder / "my suite/tuned.yaml").read_text())

    def test_a_tuned_block_is_a_block(self):
        self.write("my suite/suite.yaml", SAMPLE.replace("EACH: [2, 4]", "block: [8]"))
        for _ in range(2):
            self.bench("several", "--no-baseline", "--sizes", 4096, "--tune", "--json", "r.json")
            launch = runs(json.loads((self.folder / "r.json").read_text()))["several"]["result"]["launches"][0]
            self.assertEqual(launch["block"], [8, 1, 1])

    def test_a_warning_is_shown_once(self):
        self.assertEqual(self.bench("several", "--check-only", "--let", "x=zeros:n").stderr.count("the check of 'y' is weak"), 1)

    def test_macros_are_written_as_for_a_case(self):
        self.bench("several", "--sizes", 1000, "-D", "A=1,EACH=4", "-D", "BARE", "--save-case", "one.yaml")
        self.assertRegex((self.folder / "one.yaml").read_text(), r"A: 1\n  EACH: 4\n  BARE: *\n")

    def test_a_file_from_another_system_reads_the_same(self):
        self.write("my suite/suite.yaml", "\ufeff" + SAMPLE.rstrip().replace("\n", "\r\n"))
        self.assertEqual(self.bench("--list-kernels").stdout, "Kernel 0: simple\nKernel 1: several\nKernel 2: future\n")


class BadInput(SuiteTest):
    def test_a_broken_suite_is_reported_at_its_line(self):
        slips = [("lathe: 1", "lathe: 2", "format 2"), ("baseline: simple", "basline: simple", "'baseline'"),
                 ("baseline: simple", "baseline: simpel", "'simple'"), ("rate: bytes", "rate: bits", "bits"),
                 ("dimensions: [n]", "dimensions: [n, n]", "different"), ("cpu: [1000,", "cpu: [0,", "from 1 up"),
                 ("  block: 64", "  blok: 64", "'block'"), ("when: n <", "when: m <", "'m'"),
                 ("    arithmetic: FP32", "    arithmetik: FP32", "arithmetik"),
                 ("name: future", "name: simple", "two entries"), ("name: future, ", "", "needs a 'name'")]
        for old, new, message in slips:
            with self.subTest(new):
                self.write("my suite/suite.yaml", SAMPLE.replace(old, new))
                line = SAMPLE[:SAMPLE.index(old)].count("\n") + 1
                errors = self.bench("--list-kernels", code=2).stderr
                self.assertRegex(errors, rf"suite\.yaml:{line}\b")
                self.assertIn(message, errors)

    def test_bad_flags_are_refused_before_anything_runs(self):
        cases = [(["3"], "Kernel 2: future"), (["-1"], "Kernel 2: future"), (["--sizes", "0"], "from 1 up"),
                 (["--sizes", "1000,-5"], "from 1 up"), (["--sizes", "4x4"], "2 parts"),
                 (["--sizes", "1000,1e12"], "1e12"), (["--once", "0", "-5"], "from 1 up"),
                 (["--once", "0"], "--once KERNEL n"), (["--data", "larg"], "'large'"),
                 (["--plot", "r.gif"], ".png"), (["--json", "missing/r.json"], "missing"),
                 (["--csv", "my suite/suite.yaml"], "is an input"), (["0", "--tune"], "'tune' key"),
                 (["--let", "n=5"], "--sizes sets")]
        for args, message in cases:
            with self.subTest(args):
                done = self.bench(*args, code=2)
                self.assertIn(message, done.stderr)
                self.assertEqual(done.stdout, "")
        self.assertIn("'gemm'", self.lathe("bench", "gem", code=2).stderr)


class Plotting(LatheTest):
    def test_results_and_logs_are_drawn(self):
        for name in ("suite-result.json", "gemm.log"):
            shutil.copy(FORMATS / name, self.folder)
            stem = name.split(".")[0]
            written = self.lathe("plot", name).stdout.split()
            self.assertEqual(written, [f"{stem}{part}.{kind}" for kind in ("png", "svg") for part in ("", "-roofline")])
            self.assertTrue(all((self.folder / path).stat().st_size > 5000 for path in written))
        self.lathe("plot", "gemm.log", "-o", "paper.pdf")
        self.assertEqual((self.folder / "paper.pdf").read_bytes()[:4], b"%PDF")

    def test_other_files_are_refused(self):
        cases = [('{"lathe": 2, "suite": "s", "sizes": []}', "format 2"), ('{"lathe": 1}', "not a suite's"),
                 ("", "neither"), ("Test 0: n = 5\nKernel: k\nAVG Latency = soon", "input:3"),
                 ("Test 0: n = 5\n", "no kernel has a time")]
        for text, message in cases:
            self.write("input", text)
            self.assertIn(message, self.lathe("plot", "input", code=2).stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["input"])


main()
