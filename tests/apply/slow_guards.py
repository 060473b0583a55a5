"""A replacement runs only for the launches that it is known to be right for."""

import yaml
from support import main
from test_apply import HERE, SCALE, Solver


class Guards(Solver):
    def test_a_replacement_runs_with_its_own_shape_in_child_processes_too(self):
        self.assertEqual(self.counts(*self.edit_scale(), "-b", "32", "-g", "5", arguments=["fail"], code=3), (12, 0, 0))
        self.assertRegex(self.done.stderr, r"scale ran 12 times, and (saved|lost) about")
        self.assertIsNone(self.row["problem"])

        self.lathe("run", "my cases/scale", "-s", "edited.cu", "-n1", "--save-case", "better.yaml")
        done = self.lathe("apply", "better.yaml", "--compare", "--", "sh", "-c", '"$0" graph && "$0"', self.application)
        self.assertIn("ran 24 times", done.stderr)
        self.assertIn("its output is the same", done.stderr)

    def test_launches_are_held_back_and_replaced(self):
        case = self.fuse_step("vary")
        runs, checks, declined = self.counts(case, arguments=["vary"])
        self.assertEqual((runs + checks, declined), (12, 0))
        self.assertLessEqual(checks, 2)

    def test_guards_leave_other_launches_to_the_original(self):
        for habit, reason in {"shrink": "argument 0 was", "shift": "not aligned", "alias": "were one buffer"}.items():
            with self.subTest(habit):
                self.assertEqual(self.counts(*self.edit_scale(limit="1024"), arguments=[habit]), (6, 0, 6))
                self.assertIn(reason, self.row["problem"])

    def test_covered_values_are_checked_when_they_first_occur(self):
        self.assertEqual(self.counts(*self.edit_scale(), "--require", "n > 0", arguments=["shrink"]), (11, 1, 0))
        self.assertEqual(self.counts(*self.edit_scale(), "-o", "n", arguments=["shrink", "graph"]), (11, 1, 0))
        self.assertEqual(self.counts(*self.edit_scale(), "--require", "factor > 0", arguments=["vary"]), (11, 1, 0))

        self.assertEqual(self.counts(*self.edit_scale(), "--require", "n % 8 == 0", arguments=["shrink"]), (6, 0, 6))
        self.assertIn("n % 8 == 0 did not hold", self.row["problem"])

        self.assertEqual(
            self.counts(*self.edit_scale(limit="1024"), "--require", "n > 0", arguments=["shrink"]), (6, 0, 6)
        )
        self.assertIn("element 724 of argument 3", self.row["problem"])

    def test_another_build_and_a_kernel_that_never_runs(self):
        case = self.edit_scale()
        self.assertIn(
            "never launched scale; the nearest kernels that it did launch: ",
            self.apply(*case, arguments=["pool"])["problem"],
        )

        self.write("other.cu", (HERE / "solver_application.cu").read_text().replace("+ bias", "- bias"))
        self.run_program(*self.BUILD[:-1], "other.cu", "-o", "other")
        self.application = self.folder / "other"
        self.assertEqual(self.counts(*case), (0, 0, 0))
        self.assertIn("12 launches of another build", self.row["problem"])

    def test_a_replacement_that_faults_is_named(self):
        case = self.edit_scale(value="n < 1000 ? (__trap(), 0.f) : factor * x[i] + bias")
        done = self.lathe("apply", *case, "--require", "n > 0", "--", self.application, "shrink", code=9)
        self.assertIn("my cases/scale: it faulted", done.stderr)

    def test_pointers_inside_a_struct_become_parameters(self):
        self.capture("-k", "twice", arguments=["pool"])
        self.write(
            "plain.cu",
            "__global__ void twice(float *out0, const float *in0) { out0[blockIdx.x] = 2 * in0[blockIdx.x]; }",
        )
        runs, checks, declined = self.counts("my cases/twice", "plain.cu", "-b", "1", "-g", "16384", arguments=["pool"])
        self.assertEqual((runs + checks, declined), (2, 0))

    def test_the_grid_can_be_covered_and_follows_the_original(self):
        flags = ["--require", "grid.x > 0", "--require", "n > 0", "-b", "64", "-o", "1024"]
        self.assertEqual(self.counts(*self.edit_scale(), *flags, arguments=["shrink"]), (11, 1, 0))
        self.assertEqual(
            self.counts(*self.edit_scale(), "--require", "n > 0 && grid.x > 6", arguments=["shrink"]), (6, 0, 6)
        )

    def test_a_value_that_changes_must_be_taken(self):
        case = self.fuse_step("vary")
        path = self.folder / "my cases/step/case.yaml"
        settings = yaml.safe_load(path.read_text())
        settings["launches"][0]["args"][1] = settings["let"]["value0"]
        path.write_text(yaml.safe_dump(settings))

        self.assertEqual(self.counts(case, arguments=["vary"]), (1, 0, 11))
        self.assertIn("no new step takes it", self.row["problem"])

    def test_a_part_of_a_step_is_checked_in_the_application(self):
        self.capture("--step", arguments=["copies"])
        path = self.folder / "my cases/step/case.yaml"
        settings = yaml.safe_load(path.read_text())
        [scale] = [step for step in settings["launches"] if step.get("kernel") == "scale"]
        scale["source"] = str(self.write("edited.cu", SCALE % ("n", "factor * x[i] + bias")))
        path.write_text(yaml.safe_dump(settings))

        self.assertEqual(self.counts("my cases/step", arguments=["copies"]), (11, 1, 0))


if __name__ == "__main__":
    main()
