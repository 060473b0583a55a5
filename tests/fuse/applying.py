"""What the tests of `lathe fuse -- ./application` share."""

import json

from random_applications import application
from support import BIN, LatheTest


class BuiltProgramTest(LatheTest):
    COMPILER = (BIN / "lathe", "cc")

    def build(self, text, *flags):
        self.write("application.cu", text)
        self.run_program(*self.COMPILER, *flags, "application.cu", "-o", "application")

    def fuse(self, *arguments, flags=("--force",), **settings):
        flags = (*flags, "--record-seconds", "600")  # a busy CPU takes long to build the first kernels
        done = self.lathe("fuse", *flags, "--into", "the plan", "--", "./application", *arguments, **settings)
        self.assertNotIn("other bits", done.stdout)
        return done.stdout

    def apply(self, *arguments, **settings):
        """Asserts that the application's output is its own, and returns what became of the plan."""
        alone = self.run_program("./application", *arguments, **settings)
        self.done = self.lathe("apply", "the plan", "--json", "r.json", "--", "./application", *arguments, **settings)
        self.assertEqual(self.done.stdout, alone.stdout)
        return json.loads((self.folder / "r.json").read_text())["fusion"]

    def try_random_application(self, seed, *flags):
        """Returns how many launches were saved with the recorded arguments."""
        self.build(application(seed), *flags)
        self.fuse(40, 24, 16, -1)
        recorded = self.apply(40, 24, 16, -1)
        self.apply(40, 24, 21, 14)
        self.assertEqual(self.apply(41, 24, 6, -1)["runs"], 0)
        return recorded["launches_before"] - recorded["launches_after"]
