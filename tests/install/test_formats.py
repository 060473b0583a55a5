"""Files that this release stored. Every later release must pass this test with the samples unchanged."""

from support import ROOT, LatheTest, main

FORMATS = ROOT / "tests/formats"


class Formats(LatheTest):
    def test_case(self):
        self.assertEqual(self.lathe_json("run", FORMATS / "case-1/case.yaml")["checked_against"], ["the expected values"])

    def test_result(self):
        self.assertEqual(self.lathe_json("compare", FORMATS / "result-1.json", FORMATS / "result-1.json")["ratio"], 1)

    def test_capture(self):
        result = self.lathe_json("run", FORMATS / "capture-1/case.yaml", "-n1")
        self.assertEqual((result["findings"], len(result["accuracy"])), ([], 5))

    def test_capture_with_several_frames_and_an_offset(self):
        result = self.lathe_json("run", FORMATS / "capture-1-frames/case.yaml", "-n1")
        self.assertEqual((result["findings"], result["accuracy"]["x"]["max_error"]), ([], 0))

    def test_captured_step_replays_and_applies(self):
        result = self.lathe_json("run", FORMATS / "capture-1-step", "-n1")
        self.assertEqual((result["findings"], len(result["launches"])), ([], 6))
        self.assertIn("none of its steps differs", self.lathe("apply", FORMATS / "capture-1-step", "--", "true", code=2).stderr)

    def test_fusion_of_a_built_program(self):
        done = self.lathe("apply", FORMATS / "fuse-program-1", "--", "true")
        self.assertIn("the recorded launches never came", done.stderr)


if __name__ == "__main__":
    main()
