"""What counts, which launch is taken by default, how much memory a case holds, and whole steps."""

import json

import yaml
from support import BIN, main
from test_capture import HERE, CaptureTest


class Solver(CaptureTest):
    BUILD = [BIN / "cocl", HERE / "solver_application.cu"]

    def case(self, name):
        return yaml.safe_load((self.folder / "my cases" / name / "case.yaml").read_text())

    def counts(self, *flags, arguments):
        self.lathe("capture", "--list", "--json", "list.json", *flags, "--", self.application, *arguments)
        kernels = json.loads((self.folder / "list.json").read_text())["kernels"]
        return {kernel["name"]: (kernel["launches"], kernel["timed"]) for kernel in kernels}

    def kinds(self, name="step"):
        return [step.get("kernel") or ("copy" if "copy" in step else "fill") for step in self.case(name)["launches"]]


class Steps(Solver):
    def test_ranges_and_the_profiler_choose_what_counts(self):
        self.assertEqual(self.counts("--range", "late", arguments=["autotune"]), {"scale": (3, 3), "relax": (3, 3)})
        self.assertEqual(self.counts(arguments=["autotune", "profile"]), {"scale": (5, 5), "relax": (5, 5)})
        self.assertIn("did you mean 'late'", self.capture("--range", "lates", code=2).stderr)

        self.capture("-k", "scale", "--range", "late", "--launch", "1", arguments=["vary"])
        factor = self.replay("scale", "-s", HERE / "solver_application.cu")["arguments"][1]["value"]
        self.assertEqual(factor, 0.25 + 9 / 64)

    def test_the_default_is_a_launch_of_the_steady_state(self):
        self.capture("-k", "scale", arguments=["autotune"])
        self.assertEqual((self.cases(), self.case("scale")["block"]), (["scale"], [128]))
        self.assertGreater(self.case("scale")["capture"]["launch"], 1)
        self.replay("scale")

    def test_one_period_with_copies_fills_and_changing_values(self):
        alone = self.run_program(self.application, "autotune", "copies", "vary").stdout
        self.assertEqual(self.capture("--step", arguments=["copies", "vary"]).stdout, alone)
        self.assertEqual(self.kinds(), ["copy", "copy", "copy", "fill", "scale", "relax"])
        self.assertEqual(self.case("step")["launches"][4]["args"][1], "value0")
        self.assertIn("relaxations", self.replay("step")["accuracy"])

    def test_a_range_is_a_case(self):
        self.capture("--step", "--range", "late", arguments=["copies"])
        self.assertEqual(self.kinds(), ["copy", "fill", "scale", "relax", "copy", "copy"])
        self.replay("step")

    def test_a_graph_and_two_periods(self):
        self.capture("--step", "--periods", "2", arguments=["graph"])
        self.assertEqual(self.kinds(), ["scale", "relax"] * 2)
        self.replay("step")

    def test_nothing_repeats(self):
        self.assertIn("no sequence of launches repeats", self.capture("--step", "-k", "start", code=2).stderr)
        self.assertEqual(self.cases(), [])


if __name__ == "__main__":
    main()
