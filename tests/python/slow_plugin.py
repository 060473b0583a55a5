"""The lathe_bench fixture."""

import json
import subprocess
import sys
from pathlib import Path

from support import ROOT

TEST = """
import os, time, numpy as np

def test_double(lathe_bench):
    def candidate(x):
        time.sleep(float(os.environ["PAUSE"]))
        return x * float(os.environ["FACTOR"])
    lathe_bench(candidate, lambda x: x + x, np.arange(8.0) / 3, samples=12)
"""


def pytest_run(monkeypatch, *flags, pause=0, factor=2):
    monkeypatch.setenv("PAUSE", str(pause))
    monkeypatch.setenv("FACTOR", str(factor))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "lathe.pytest_plugin", *flags], capture_output=True, text=True
    )


def test_a_slowdown_or_a_wrong_answer_fails_the_test(write, monkeypatch):
    write("test_it.py", TEST)
    assert pytest_run(monkeypatch, "--lathe-save=times.json").returncode == 0
    stored = Path("times.json").read_text()
    assert list(json.loads(stored)["tests"]) == ["test_it.py::test_double"]

    slower = pytest_run(monkeypatch, "--lathe-baseline=times.json", "--lathe-save=times.json", pause=0.02)
    assert (slower.returncode, "over 5% slower" in slower.stdout) == (1, True)
    assert Path("times.json").read_text() == stored
    assert "CheckFailed" in pytest_run(monkeypatch, factor=3).stdout


def test_the_first_format_is_a_baseline(write, monkeypatch):
    write("test_it.py", TEST)
    done = pytest_run(monkeypatch, f"--lathe-baseline={ROOT}/tests/formats/pytest-1.json")
    assert (done.returncode, "the time" in done.stdout) == (0, True)
