"""The log: a search resumes with nothing lost, and never from results that no longer hold."""

import json
import os
import random
import signal

from support import ROOT, main
from tuning_support import CASE, KERNEL, TuneTest, by, logged

FEW = ["--param", "SPIN=3000,0", "--log", "log.jsonl"]


class Resuming(TuneTest):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "log.jsonl"

    def test_after_ctrl_c_and_kill(self):
        self.write("add.yaml", CASE + "let: {copy: 0}\n")
        args = ["--param", "SPIN=3000", "--param", "copy=1..30", "--log", "log.jsonl"]
        for ending in [signal.SIGINT, signal.SIGKILL]:
            before = logged(self.log)
            child = self.start(*args, start_new_session=True,
                               preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
            self.wait_until(lambda: len(logged(self.log)) >= len(before) + 3)
            os.killpg(child.pid, ending)
            errors = child.communicate()[1]
            self.assertEqual(child.returncode, -ending)
            self.assertEqual("the same command resumes" in errors, ending == signal.SIGINT)
            self.assertEqual(logged(self.log)[:len(before)], before)
        before = logged(self.log)
        with self.log.open("a") as log:
            log.write('{"configuration":{"SPIN":3000,"co')
        found = self.tune(*args)
        self.assertEqual([entry["samples_ns"] for entry in found["results"][:len(before)]],
                         [entry["samples_ns"] for entry in before])
        self.assertEqual(sorted(entry["configuration"]["copy"] for entry in logged(self.log)), list(range(1, 31)))
        self.assertEqual({entry["status"] for entry in found["results"]}, {"ok"})

    def test_a_finished_search_is_not_measured_again_and_can_be_widened(self):
        first = self.tune("--param", "SPIN=3000,0")
        again = self.tune("--param", "SPIN=3000,0")
        self.assertEqual((again["results"], again["finalists"]), (first["results"], first["finalists"]))
        wider = self.tune("--param", "SPIN=3000,0,1000")
        self.assertEqual((wider["results"][:2], len(wider["results"])), (first["results"], 3))
        self.assertNotEqual(self.tune("--param", "SPIN=3000,0", "--fresh")["results"], first["results"])

    def test_a_changed_header_is_noticed(self):
        self.write("add.cl", '#include "mode.h"\n' + KERNEL)
        self.write("mode.h", "#define MODE 0\n")
        first = self.tune(*FEW)
        self.write("mode.h", "#define MODE (SPIN ? 0 : 2)\n")
        done = self.lathe("tune", "add.yaml", *FEW)
        self.assertIn("mode.h has changed, so 2 logged results no longer count", done.stderr)
        self.assertIn("best: SPIN=3000", done.stdout)
        self.write("mode.h", "#define MODE 0\n")
        self.assertEqual(self.tune(*FEW)["results"], first["results"])

    def test_a_change_in_what_a_reference_reads_is_noticed(self):
        self.write("ref.c", "#include <stdlib.h>\nvoid reference(int n, const int *x, int *y) {\n"
                   'for (int i = 0; i < n; i++) y[i] += atoi(getenv("FACTOR")) * x[i]; }\n')
        args = ["--param", "MODE=0,2", "--reference", "ref.c"]
        self.assertEqual(self.tune(*args, env={"FACTOR": "2"})["best"], {"MODE": 0})
        changed = self.tune(*args, env={"FACTOR": "3"})
        self.assertEqual(changed["best"], {"MODE": 2})
        self.assertEqual(self.tune(*args, env={"FACTOR": "3"})["results"], changed["results"])

    def test_the_verdicts_of_losers_are_not_stale(self):
        self.write("check.c", "#include <stdlib.h>\nvoid reference(int n, const int *x, int *y) {\n"
                   'for (int i = 0; i < n; i++) y[i] += (MODE ? atoi(getenv("FACTOR")) : 2) * x[i]; }\n')
        args = ["--param", "MODE=0,2", "--param", "SPIN=0,3000", "--restrict", "SPIN == 1500 * MODE", "--reference", "check.c"]
        for factor, status in [("2", "check-failed"), ("3", "ok"), ("2", "check-failed")]:
            self.assertEqual(by(self.tune(*args, env={"FACTOR": factor}), "MODE")[2]["status"], status)

    def test_a_change_during_the_search_ends_it(self):
        self.write("add.yaml", CASE + "let: {copy: 0}\n")
        child = self.start("--param", "copy=1..60000", "--strategy", "exhaustive", "--log", "log.jsonl")
        self.wait_until(lambda: logged(self.log))
        second = self.lathe("tune", "add.yaml", "-P", "copy=1", "--log", "log.jsonl", code=2)
        self.assertIn("another search is using", second.stderr)
        self.write("add.cl", KERNEL + "\n")
        self.assertIn("add.cl changed during the search", child.communicate()[1])
        self.assertEqual(child.returncode, 2)

    def test_a_missing_header_can_be_supplied(self):
        self.write("add.cl", '#include "mode.h"\n' + KERNEL)
        self.tune(*FEW, code=3)
        self.write("mode.h", "")
        self.assertEqual(self.tune(*FEW)["best"], {"SPIN": 0})

    def test_a_foreign_log_is_refused_and_kept(self):
        self.tune(*FEW)
        later = self.log.read_text().replace('"lathe-tune-log":1', '"lathe-tune-log":2')
        for content, args, message in [(self.log.read_text(), ["-a", "n=64"], "another case: they differ in 'args'"),
                                       ("my notes", [], "is not a tuning log"), (later, [], "has format 2")]:
            self.log.write_text(content)
            self.assertIn(message, self.lathe("tune", "add.yaml", *FEW, *args, "--fresh", code=2).stderr)
            self.assertEqual(self.log.read_text(), content)

    def test_a_log_torn_in_its_first_line_starts_again(self):
        self.log.write_text('{"lathe-tune-log":1,"ca')
        self.assertEqual(len(self.tune(*FEW)["results"]), len(logged(self.log)))

    def test_the_first_format_still_opens(self):
        device = self.lathe_json("run", "add.yaml", "-n", 1)["device"]
        records = [json.loads(line) for line in (ROOT / "tests/formats/tune-log-1.jsonl").read_text().splitlines()]
        records[1]["run"].update(device=device["name"], driver=device["driver"])
        self.log.write_text("".join(json.dumps(record) + "\n" for record in records))
        found = self.tune(*FEW)
        self.assertEqual(found["best_result"]["samples_ns"], records[-1]["race"][0]["samples_ns"])
        self.assertEqual([entry["median_ns"] for entry in found["results"]],
                         [one["median_ns"] for one in logged(self.log)])

    def test_a_damaged_log_costs_only_measurements(self):
        self.tune(*FEW)
        whole, dice = self.log.read_bytes(), random.Random(0)
        for _ in range(6):
            at = dice.randrange(whole.index(b"\n") + 1, len(whole))
            stray = dice.choice([b"\0\0", b"}{", b"\n\n\""])
            self.log.write_bytes(whole[:at] + stray + whole[at + dice.randrange(40):])
            self.assertEqual(self.tune(*FEW)["best"], {"SPIN": 0})

    def test_shards_are_merged(self):
        self.write("add.yaml", CASE + "let: {copy: 0}\n")
        args = [*FEW, "--param", "copy=1..5"]
        for shard in ["1/3", "3/3"]:
            self.lathe("tune", "add.yaml", *args, "--shard", shard)
        shared = [entry for path in (self.folder / "log.jsonl.jobs").glob("*.jsonl") for entry in logged(path)]
        found = self.tune(*args)
        self.assertTrue(2 < len(shared) < len(found["results"]) == len(logged(self.log)) == 10)
        self.assertEqual([entry for entry in shared if entry not in logged(self.log)], [])


if __name__ == "__main__":
    main()
