"""lathe.run and lathe.tune, where they need several builds or a wait."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lathe
import numpy as np
import pytest
from test_run import N, X, Y, run, saxpy


def test_ctrl_c_ends_an_endless_kernel(write):
    source = write("spin.cl", "kernel void spin(volatile global int *y) { while (!*y) {} }")
    threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        lathe.run(source, args={"y": np.zeros(1, np.int32)}, block=1, grid=1, timeout=200)
    assert time.monotonic() - start < 100
    assert run().ok


def test_threads_run_side_by_side():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda a: run(a=a), range(3)))
    assert [result.outputs["y"][0] for result in results] == pytest.approx([saxpy(a, X[0], Y[0]) for a in range(3)])


def test_a_reference_file_is_read_afresh_by_each_run(write):
    write("ref.py", "def reference(x, y): return float(open('factor').read()) * x + y\n")
    for factor, is_ok in (("2", True), ("3", False)):
        write("factor", factor)
        assert run(reference="ref.py").ok == is_ok


def test_tuning_skips_a_wrong_configuration_and_gives_a_kernel(write):
    source = "kernel void scale(global const float *x, global float *y) { y[get_global_id(0)] = FACTOR * x[get_global_id(0)]; }"
    tuning = lathe.tune(
        write("scale.cl", source),
        params={"FACTOR": [3, 2], "block": [8]},
        args={"x": X, "y": "out:len(x)"},
        overall="len(x)",
        reference=lambda x: 2 * x,
    )
    assert tuning.best == {"FACTOR": 2, "block": 8}
    assert {row["FACTOR"]: row["status"] for row in tuning.to_records()} == {3: "check-failed", 2: "ok"}

    y = np.empty_like(X)
    lathe.kernel(tuning)[N // 8](X, y)
    np.testing.assert_array_equal(y, 2 * X)
    tuning.save_case("best.yaml")
    assert lathe.kernel("best.yaml").block == (8, 1, 1)
