"""The package's tests run under pytest, on the package as the build folder has it."""

import sys

import pytest
from support import BUILD, SKIPPED
from tasks import GPU_MODE

PACKAGE_FOLDER = BUILD / "share/lathe/python"
sys.path.insert(0, str(PACKAGE_FOLDER))
sys.dont_write_bytecode = True

SAXPY = {
    "saxpy.cu": """
        __global__ void saxpy(int n, float a, const float *x, float *y) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] = a * x[i] + y[i];
        }""",
    "saxpy.cl": """
        kernel void saxpy(int n, float a, global const float *x, global float *y) {
            int i = get_global_id(0);
            if (i < n) y[i] = a * x[i] + y[i];
        }""",
}


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which has saxpy.cu and saxpy.cl; this writes more files into it."""

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return name

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE_FOLDER), prepend=":")
    for name, text in SAXPY.items():
        write(name, text)
    return write


@pytest.fixture
def doubling_task(write):
    for name, text in GPU_MODE.items():
        write(name, text)


def pytest_sessionfinish(session, exitstatus):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus in (0, pytest.ExitCode.NO_TESTS_COLLECTED) and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED
