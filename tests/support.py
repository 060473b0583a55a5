"""What the command-line tests share. A test file subclasses LatheTest and ends by calling main()."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
SKIPPED = 77

os.environ.setdefault("LATHE_PYTHON", sys.executable)


def has_cuda_gpu():
    return Path("/dev/nvidiactl").exists()


class LatheTest(unittest.TestCase):
    """Each test gets an empty folder, self.folder, in which its programs run."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="lathe test ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run_program(self, *argv, code=0, env=None, timeout=600):
        """Runs a program and asserts its exit code, unless that is None."""
        argv = [str(word) for word in argv]
        done = subprocess.run(argv, cwd=self.folder, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, errors="replace", timeout=timeout)
        if code is not None:
            self.assertEqual(done.returncode, code, f"{argv}\n{done.stdout}\n{done.stderr}")
        return done

    def lathe(self, *args, **settings):
        return self.run_program(BIN / "lathe", *args, **settings)

    def lathe_json(self, *args, **settings):
        return json.loads(self.lathe(*args, "--json", "-", **settings).stdout)


def skip_file(reason):
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def main(needs_gpu=False):
    if needs_gpu and not has_cuda_gpu():
        skip_file("no NVIDIA GPU")
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) >= result.testsRun else 0)
