"""lathe tune as people use it: what wins, what is recorded, and what is written."""

import csv
import json

from support import ROOT, main
from tuning_support import CASE, TuneTest, by


class Searching(TuneTest):
    def test_the_fastest_wins_and_is_written_in_every_form(self):
        done = self.lathe("tune", "add.yaml", "--param", "SPIN=3000,0,1000", "--param", "block=64,32", "--restrict",
                          "SPIN < 3000 || block == 64", "--metric", "rate=n/time", "--json", "all.json",
                          "--csv", "all.csv", "--t4", "t4.json", "--header", "best.h", "--plot", "matters.svg",
                          "--save-case", "best.yaml")
        found = json.loads((self.folder / "all.json").read_text())
        self.assertEqual(found["best"]["SPIN"], 0)
        self.assertEqual([entry["status"] for entry in found["results"]], ["ok"] * 5)
        self.assertEqual(found["default_result"]["configuration"], {"SPIN": 3000, "block": 64})
        self.assertEqual(list(found["importance"]), ["SPIN", "block"])
        best = found["best_result"]
        self.assertAlmostEqual(best["metrics"]["rate"] * best["median_ns"] / 256e9, 1)
        self.assertGreaterEqual(len(best["samples_ns"]), 8)
        self.assertRegex(done.stdout, r"best: SPIN=0 block=\d+ .* times as fast as the default")
        self.assertIn("#define SPIN 0\n", (self.folder / "best.h").read_text())
        self.assertIn("<svg", (self.folder / "matters.svg").read_text())
        rows = list(csv.DictReader((self.folder / "all.csv").read_text().splitlines()))
        self.assertEqual([row["SPIN"] for row in rows], ["0", "0", "1000", "1000", "3000"])
        rerun = self.lathe_json("run", "best.yaml", "-n", 1)
        self.assertEqual(rerun["launches"][0]["block"][0], found["best"]["block"])
        self.assertEqual(self.lathe_json("tune", "--replay", "t4.json")["best"]["SPIN"], 0)

    def test_each_failure_is_recorded_and_the_search_goes_on(self):
        found = self.tune("--param", "MODE=0..5", "--strategy", "exhaustive", "--timeout", 1, "--t4", "t4.json")
        results = by(found, "MODE")
        self.assertEqual([results[mode]["status"] for mode in range(6)],
                         ["ok", "compile-failed", "check-failed", "launch-failed", "launch-failed", "ok"])
        self.assertIn("mode 1 is unfinished", results[1]["error"])
        self.assertTrue(results[4]["timed_out"])
        self.assertNotIn("median_ns", results[2])
        self.assertIn(found["best"]["MODE"], (0, 5))
        written = {one["configuration"]["MODE"]: one["invalidity"]
                   for one in json.loads((self.folder / "t4.json").read_text())["results"]}
        self.assertEqual([written[mode] for mode in range(5)],
                         ["correct", "compile", "correctness", "runtime", "timeout"])

    def test_a_reference_overrules_the_default(self):
        self.write("right.c", "void add(int n, const int *x, int *y) { for (int i = 0; i < n; i++) y[i] += 2 * x[i]; }")
        found = self.tune("--param", "MODE=2,0", "--reference", "right.c")
        self.assertEqual((found["best"], by(found, "MODE")[2]["status"]), ({"MODE": 0}, "check-failed"))

    def test_a_reference_follows_a_parameter_that_it_uses(self):
        self.write("ref.py", "def reference(x, y, MODE): return y + (3 if MODE == 2 else 2) * x\n")
        self.write("ref.c", "void add(int n, int factor, const int *x, int *y) { while (n--) y[n] += factor * x[n]; }\n")
        for flags in (("ref.py",), ("ref.c", "--let", "factor=2+MODE/2")):
            found = self.tune("--param", "MODE=0,2", "--reference", *flags)
            self.assertEqual([entry["status"] for entry in found["results"]], ["ok", "ok"])

    def test_the_first_that_works_stands_in_for_a_broken_default(self):
        done = self.lathe("tune", "add.yaml", "--param", "MODE=1,0,2", "--strategy", "exhaustive")
        self.assertIn("checked against MODE=0, since the default failed", done.stdout)
        self.assertIn("1 failed a check, MODE=2", done.stdout)

    def test_with_nothing_that_works_it_fails_as_the_default_does(self):
        found = self.tune("--param", "MODE=1", "--header", "best.h", code=3)
        self.assertEqual((found["status"], found["best"]), ("compile-failed", None))
        self.assertFalse((self.folder / "best.h").exists())

    def test_a_header_replaces_only_its_own_kind(self):
        header = self.write("best.h", "#define MINE 1\n")
        flags = "tune", "add.yaml", "--param", "SPIN=0", "--header", header
        self.assertIn("will not write over it", self.lathe(*flags, code=2).stderr)
        self.assertEqual(header.read_text(), "#define MINE 1\n")
        header.write_text("")
        for _ in range(2):
            self.lathe(*flags)
        self.assertIn("#define SPIN 0", header.read_text())

    def test_another_goal_and_a_budget(self):
        self.write("add.yaml", CASE + "tune:\n  params: {SPIN: [0, 1000, 3000]}\n  maximize: SPIN\n")
        self.assertEqual(len(self.tune("--evaluations", 2)["results"]), 2)
        self.assertEqual(self.tune()["best"], {"SPIN": 3000})
        self.assertEqual(self.tune("--minimize", "time")["best"], {"SPIN": 0})

    def test_an_unused_parameter_is_a_warning_and_is_measured_once(self):
        done = self.lathe("tune", "add.yaml", "--param", "SPUN=1,2,3", "--json", "-")
        self.assertIn("warning: the parameter 'SPUN' is never used", done.stderr)
        self.assertEqual([entry.get("same_as") for entry in json.loads(done.stdout)["results"]],
                         [None, {"SPUN": 1}, {"SPUN": 1}])

    def test_two_devices_share_a_search(self):
        self.write("add.yaml", CASE + "let: {copy: 0}\n")
        found = self.tune("--param", "SPIN=3000,0", "--param", "copy=1..20", "--devices", "all", "--opencl",
                          env={"POCL_DEVICES": "pthread pthread"})
        self.assertEqual(len({json.dumps(entry["configuration"]) for entry in found["results"]}), 40)
        self.assertEqual(len({entry["device"] for entry in found["results"]}), 2)
        self.assertEqual(found["best"]["SPIN"], 0)

    def test_a_captured_launch_keeps_its_threads(self):
        self.write("add.yaml", CASE.replace("overall: n", "grid: [4, 1, 1]") + "capture: {program: app}\n")
        self.assertEqual([entry["status"] for entry in self.tune("--param", "block=64,32")["results"]], ["ok", "ok"])

    def test_one_axis_of_a_block_that_a_flag_gave(self):
        self.tune("-b", "8,2", "-o", "n,2", "-a", "x=zeros:n", "--param", "block.y=1", "--save-case", "best.yaml")
        self.assertIn("block: [8, 1]", (self.folder / "best.yaml").read_text())

    def test_restrictions_see_a_tuned_block(self):
        self.assertEqual(set(by(self.tune("--param", "block=32,128", "--restrict", "block.x < 64"), "block")), {32})

    def test_a_count_such_as_1e2_is_an_integer_in_restrictions_too(self):
        found = self.tune("-a", "n=1e2", "--param", "SPIN=4,3", "--restrict", "n / SPIN * SPIN == n")
        self.assertEqual(set(by(found, "SPIN")), {4})

    def test_a_t1_file(self):
        found = self.lathe_json("tune", ROOT / "tests/formats/tune-t1.json")
        self.assertEqual(found["default_result"]["configuration"], {"block_size_x": 64, "FACTOR": 2})
        self.assertEqual({(*entry["configuration"].values(), entry["status"]) for entry in found["results"]},
                         {(32, 2, "ok"), (64, 2, "ok"), (32, 3, "check-failed")})

    def test_bad_input(self):
        self.write("typo.yaml", CASE + "tune: {parms: {A: [1]}}\n")
        self.write("other.json", "{}")
        for args, message in [
            (["add.yaml"], "nothing to tune"),
            (["typo.yaml"], "typo.yaml:6: unknown key 'parms' in tune; did you mean 'params'"),
            (["other.json"], "other.json is no T1 file"),
            (["add.yaml", "-P", "SPIN"], "takes NAME=VALUES"),
            (["add.yaml", "-P", "SPIN=1,2", "-R", "SPIN > 0", "-R", "SPIN > n"], "restriction 'SPIN > n' rules out"),
            (["add.yaml", "-P", "SPIN=0", "--strategy", "randum"], "did you mean 'random'"),
            (["add.yaml", "-P", "SPIN=0", "--minimize", "tine"], "did you mean 'time'"),
            (["add.yaml", "-P", "SPIN=0", "--minimize", "flops"], "the goal has no value"),
            (["add.yaml", "-P", "SPIN=0", "--evaluations", 0], "must be more than 0"),
            (["add.yaml", "-P", "SPIN=0", "--save-case", "add.yaml"], "add.yaml is an input"),
            (["add.yaml", "-P", "SPIN=0", "--csv", "nowhere/all.csv"], "nowhere"),
            (["add.yaml", "-P", "SPIN=0", "--devices", "0,0"], "twice"),
            (["add.yaml", "-P", "SPIN=0", "--shard", "3/2"], "--shard takes I/N"),
            (["add.yaml", "-P", "block=1..64", "-a", "z=1"], "'z'"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.lathe("tune", *args, code=2).stderr)


if __name__ == "__main__":
    main()
