"""Each member of a report that a release wrote is still written, with the same type."""

import json
import shutil

from python.tasks import GPU_MODE
from support import ROOT, LatheTest, main

FORMATS = ROOT / "tests/formats"


def members(value, path=""):
    """The path and type of every member. A list stands for its first item, and null for any type."""
    if isinstance(value, dict):
        return {found for name, item in value.items() for found in members(item, f"{path}/{name}")}
    if isinstance(value, list):
        return members(value[0], f"{path}[]") if value else set()
    if value is None:
        return set()
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


class Reports(LatheTest):
    def assert_keeps_members(self, sample, command, *arguments):
        self.lathe(command, "--json", "report.json", *arguments)
        written = json.loads((self.folder / "report.json").read_text())
        stored = json.loads((FORMATS / sample).read_text())

        self.assertEqual(stored["lathe"], 1)
        self.assertEqual(members(stored) - members(written), set())

    def test_comparison(self):
        shutil.copy(FORMATS / "result-1.json", self.folder)
        self.assert_keeps_members("comparison-1.json", "compare", "result-1.json", "result-1.json")

    def test_list_of_launches_and_report_of_replacements(self):
        shutil.copytree(ROOT / "examples/capture", self.folder, dirs_exist_ok=True)
        self.lathe("cc", "smooth.cu", "-o", "smooth")
        self.assert_keeps_members("launches-1.json", "capture", "--list", "--", "./smooth")

        self.lathe("capture", "--into", "cases", "--", "./smooth")
        self.assert_keeps_members("apply-1.json", "apply", "cases/smooth", "edited.cu", "--", "./smooth")

    def test_verdict_on_a_task(self):
        for name, text in GPU_MODE.items():
            self.write(name, text)
        self.write("right.py", "def custom_kernel(data): return data[0] + data[0]")
        self.assert_keeps_members("verdict-1.json", "task", "double", "right.py", "-n8")


if __name__ == "__main__":
    main()
