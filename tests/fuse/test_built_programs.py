"""`lathe fuse -- ./application` and `lathe apply` with its plan: guards, the folder, and bad input."""

import json
import shutil
import tempfile
from pathlib import Path

from applying import BuiltProgramTest
from support import ROOT, main

SOLVER = (ROOT / "tests/fuse/built_solver.cu").read_text()


class Solver(BuiltProgramTest):
    """The application and its plan are made once."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.made = Path(folder.name) / "made"

    def setUp(self):
        super().setUp()
        if not self.made.exists():
            self.build(SOLVER, "-DFACTOR=1")
            type(self).report = self.fuse()
            shutil.copytree(self.folder, self.made)
        shutil.copytree(self.made, self.folder, dirs_exist_ok=True)
        self.plan = self.folder / "the plan"

    def test_two_steps_become_one_launch(self):
        outcome = self.apply(env={"LATHE_TRACE": "1"})
        self.assertEqual((outcome["launches_before"], outcome["launches_after"], outcome["problem"]), (24, 6, None))
        self.assertEqual(self.done.stderr.count("[LAUNCH] fused_relax"), 6)
        self.assertEqual(self.done.stderr.count("[LAUNCH]"), 6)

    def test_the_folder_and_the_report(self):
        self.assertRegex(self.report, r"\AOne step +before +after\n  launches +2 +0.5\n  bytes ")
        self.assertEqual((self.plan / "report.txt").read_text(), self.report)
        self.assertRegex((self.plan / "oeg.dot").read_text(), r'"1:1 slope" -> "1:2 relax" .label=".*RAW a')
        self.assertRegex((self.plan / "ddg.dot").read_text(), r'"1:a\d#1" -> "1:2 \w+"')

        # The rate was the same in each step, and dt was not.
        (kernel,) = self.plan.glob("kernels/*.cu")
        self.assertIn("0.25f", kernel.read_text())
        self.assertRegex(kernel.read_text(), r"float s\d+\) {")

    def test_what_was_not_recorded_falls_back(self):
        for word, runs, problem in (
            ("peek", 3, None),
            ("leave", 3, None),
            ("resize", 3, "other values in memory"),
            ("rate", 0, "argument 3 of relax"),
            ("other", 0, "another array"),
        ):
            with self.subTest(word):
                outcome = self.apply(word)
                self.assertEqual(outcome["runs"], runs)
                self.assertRegex(outcome["problem"] or "none", problem or "none")

    def test_the_exit_code_is_the_applications(self):
        self.assertEqual(self.apply("fail", code=7)["runs"], 6)

    def test_another_build_is_refused(self):
        self.build(SOLVER, "-DFACTOR=0.5f")
        done = self.lathe("apply", "the plan", "--", "./application", code=2)
        self.assertIn("another build", done.stderr)
        self.assertEqual(done.stdout, "")

        # Behind a launcher, it shows when the kernels come.
        done = self.lathe("apply", "the plan", "--", "env", "./application")
        self.assertEqual(done.stdout, self.run_program("./application").stdout)
        self.assertIn("another build", done.stderr)

    def test_a_damaged_plan_is_refused(self):
        path = self.plan / "plan.json"
        whole = path.read_text()

        def refusal(change):
            plan = json.loads(whole)
            change(plan, plan["patterns"][0]["stretches"][0]["choices"][0][0])
            path.write_text(json.dumps(plan))
            return self.lathe("apply", "the plan", "--", "./application", code=2).stderr

        self.assertIn("version 2", refusal(lambda plan, step: plan.update(lathe=2)))
        self.assertIn("'launches'", refusal(lambda plan, step: step["launches"].pop()))
        self.assertIn("'array'", refusal(lambda plan, step: step["parameters"][0].update(array=99)))
        self.assertIn("'kernel'", refusal(lambda plan, step: step["forms"][0].update(kernel="../x")))
        self.assertIn("is missing", refusal(lambda plan, step: step["forms"][0].update(kernel="absent")))
        self.assertIn("has changed", refusal(lambda plan, step: step["forms"][0].update(blocks=1)))

        (kernel,) = self.plan.glob("kernels/*.ptx")
        kernel.write_text(kernel.read_text().replace("add.", "sub."))
        self.assertIn("has changed", refusal(lambda plan, step: None))

    def test_nothing_to_fuse_is_a_success(self):
        self.assertIn("no repeating step", self.fuse("once"))
        self.assertEqual(self.apply("once")["runs"], 0)
        self.assertEqual([path.name for path in self.plan.rglob("*.*") if path.suffix != ".txt"], ["plan.json"])

        self.assertRegex(self.fuse("atomics"), r"(?s)Nothing to fuse.*count_positive: it uses atomics")
        self.assertIn("no CUDA kernel", self.lathe("fuse", "--", "true").stdout)

    def test_bad_command_lines(self):
        self.write("mine/notes.txt", "mine")
        for words, code, message in (
            (["--into", "mine", "--", "./application"], 2, "not of an earlier plan"),
            (["--into", "application.cu", "--", "./application"], 2, "no folder"),
            (["--", "./absent"], 2, "absent"),
            (["--"], 2, "name only the application"),
            (["--verify", "--", "./application"], 2, "--verify is for fusing a source"),
            (["--force", "application.cu"], 2, "--force is for a built program"),
            (["--", "false"], 4, "exit code 1"),
        ):
            with self.subTest(words):
                self.assertIn(message, self.lathe("fuse", *words, code=code).stderr)


if __name__ == "__main__":
    main()
