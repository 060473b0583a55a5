"""lathe.run and lathe.tune, on NumPy's arrays."""

import array
import subprocess
import sys
import time

import lathe
import numpy as np
import pytest

N = 1000
X, Y = np.random.default_rng(0).random((2, N), np.float32)
SHAPE = {"block": 64, "overall": "n", "samples": 3}


def saxpy(a, x, y):
    return a * x + y


def run(source="saxpy.cl", reference=saxpy, **args):
    return lathe.run(source, args={"n": N, "a": 2, "x": X, "y": Y, **args}, reference=reference, **SHAPE)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


@pytest.mark.parametrize("source", ["saxpy.cu", "saxpy.cl"])
def test_a_right_kernel(source):
    y = Y.copy()
    result = run(source, y=y)
    assert (result.ok, result.findings, result.checked_against) == (True, [], ["saxpy"])
    assert result.time.median_ns == result.to_records()[0]["median_ns"] > 0
    np.testing.assert_allclose(result.outputs["y"], saxpy(2, X, Y), rtol=1e-6)
    np.testing.assert_array_equal(y, Y)
    assert "agrees with saxpy" in str(result)
    assert "<svg" in result._repr_html_()


def test_a_wrong_kernel_has_findings_and_no_time():
    result = run(reference=lambda a, x, y: a * x - y)
    assert (result.ok, result.time) == (False, None)
    assert [(finding.kind, finding.argument) for finding in result.findings] == [("mismatch", "y")]
    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        result.raise_for_status()


@pytest.mark.parametrize(
    "x",
    [
        np.repeat(X, 2)[::2],
        X[::-1].copy()[::-1],
        X.astype(">f4"),
        array.array("f", X),
        OnlyDLPack(np.repeat(X, 2)[::2]),
    ],
    ids=["gaps", "reversed", "big-endian", "buffer protocol", "DLPack"],
)
def test_a_kernel_gets_an_arrays_values(x):
    np.testing.assert_allclose(run(x=x).outputs["y"], saxpy(2, X, Y), rtol=1e-6)


def test_a_case_file_with_generated_values(write):
    write("cases/case.yaml", "source: ../saxpy.cl\nargs: {n: 8, a: 3, x: 'iota:[2,n/2]', y: 'zeros:n'}\n")
    result = lathe.run("cases/case.yaml", args={"a": 0.5}, expect={"y": np.arange(8) / 2}, **SHAPE)
    assert result.ok
    assert result.outputs["y"].tolist() == [i / 2 for i in range(8)]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ({"x": X.astype(np.float64)}, "x.*holds double"),
        ({"x": np.array(["a"])}, "x: it holds <U1"),
        ({"n": 2**40}, "n.*does not fit|n.*range"),
        ({"a": object()}, "a: a value of type object"),
        ({"z": 1}, "'z'"),
    ],
)
def test_bad_input_names_the_argument(args, words):
    with pytest.raises(lathe.BadInput, match=words) as raised:
        run(**args)
    assert "python.py" not in str(raised.value)


def test_other_failures(write):
    with pytest.raises(lathe.BadInput, match="did you mean 'block'"):
        lathe.run("saxpy.cl", blok=32)
    with pytest.raises(lathe.CompileFailed, match="oops"):
        lathe.run(write("bad.cl", "kernel void k() { oops; }"), block=1, grid=1)
    with pytest.raises(lathe.BadInput, match="ZeroDivisionError") as raised:
        run(reference=lambda x: 1 / 0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_a_fault_leaves_the_interpreter_alive(write):
    source = write("far.cl", "kernel void far(global float *y) { y[1L << 40] = 1; }")
    assert lathe.run(source, args={"y": Y}, block=1, grid=1).status == "launch-failed"
    assert run().ok


def test_importing_loads_neither_numpy_nor_the_library():
    program = "import lathe, sys; print({'numpy', 'ctypes'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_tuning_a_callable_against_a_reference_that_takes_the_parameter():
    def scale(x, y, factor, way):
        time.sleep(0.02 if way == "slow" else 0)
        y[:] = x if way == "wrong" else factor * x

    params = {"factor": [2, 3], "way": ["slow", "wrong", "fast"]}
    tuning = lathe.tune(scale, params=params, args={"x": X, "y": Y}, reference=lambda x, factor: factor * x)
    assert tuning.best["way"] == "fast"
    assert {row["way"] for row in tuning.to_records() if row["status"] != "ok"} == {"wrong"}


def test_a_parameters_values_in_an_array():
    params = {"factor": np.arange(1, 4)}
    tuning = lathe.tune(lambda x, factor: factor * x, params=params, args={"x": X}, reference=lambda x: 2 * x)
    assert tuning.best == {"factor": 2}


@pytest.mark.parametrize("n", [np.array(5), np.array([5])])
def test_an_array_of_one_number_does_not_become_an_address(n, write):
    source = write("wide.cl", "kernel void wide(long n, global float *y) { y[0] = n; }")
    with pytest.raises(lathe.BadInput, match="'n' has type long, so it takes one number"):
        lathe.run(source, args={"n": n, "y": Y}, block=1, grid=1)


def test_arrays_that_a_kernel_would_misread_are_refused():
    with pytest.raises(lathe.BadInput, match="x: it holds float128"):
        run(x=X.astype(np.longdouble))
    with pytest.raises(lathe.BadInput, match="x: a kernel cannot use this array in place"):
        run(x=lathe.strided(X.astype(">f4")[::2]))
