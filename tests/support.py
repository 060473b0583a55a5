"""What the command-line tests share. A test file subclasses LatheTest and ends by calling main()."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("LATHE_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
SKIPPED = 77
IS_SANITIZED = "ASAN_OPTIONS" in os.environ

os.environ.setdefault("LATHE_PYTHON", sys.executable)
if shutil.which("clang"):  # whatever newer ones are installed; cc/slow_clangs.py tries those
    os.environ.setdefault("CLANG_HOME", str(Path(shutil.which("clang")).resolve().parents[1]))


def has_cuda_gpu():
    return Path("/dev/nvidiactl").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def sanitizer_first():
    """The environment for a program that links Lathe's libraries by itself, since ASan must load before the C library."""
    if not IS_SANITIZED:
        return {}
    return {"LD_PRELOAD": subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()}


def processes_with(setting):
    """The command lines of the live processes that have this NAME=VALUE in their environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if setting.encode() in (folder / "environ").read_bytes().split(b"\0"):
                found.append((folder / "cmdline").read_bytes().replace(b"\0", b" "))
        except OSError:
            pass
    return found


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

    def wait_until(self, condition, seconds=200):
        deadline = time.monotonic() + seconds
        while not condition():
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.01)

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
