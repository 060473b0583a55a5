"""Faults of callables that the given inputs and plain draws do not show, each beside a right candidate."""

import collections

import lathe
import numpy as np
import pytest

X, G = np.random.default_rng(0).standard_normal((2, 40, 30), np.float32)


def passes_only(right, wrong, reference, inputs, words="mismatch", **keys):
    assert lathe.check(right, reference, inputs, **keys).findings == []
    with pytest.raises(lathe.CheckFailed, match=words):
        lathe.check(wrong, reference, inputs, **keys)


def test_a_threshold_in_the_reference():
    passes_only(
        lambda x, t: x * ~(np.abs(x) <= t),
        lambda x, t: x * ((x > t) | (x <= -t)),
        lambda x, t: np.where(np.abs(x) > t, x, 0),
        (X, 0.75),
        "thresholds",
    )


def test_a_stated_threshold():
    def reference(x):
        return np.heaviside(x - 0.5, 0) > 0

    passes_only(lambda x: x > 0.5, lambda x: x >= 0.5, reference, X, "thresholds", thresholds=[0.5])
    with pytest.raises(lathe.BadInput, match="thresholds"):
        lathe.check(reference, reference, X, thresholds=["half"])
    with pytest.raises(lathe.BadInput, match="12 significant bits"):
        lathe.check(reference, reference, X, thresholds=[0.1])


def test_a_threshold_that_fp32_rounds_is_left_alone():
    lathe.check(lambda x: x.astype(np.float64) > 0.3, lambda x: x > 0.3, X)


def test_a_threshold_in_an_opencl_kernel(write):
    def source(test):
        text = (
            "kernel void k(global const float *x, global int *y) { y[get_global_id(0)] = x[get_global_id(0)] %s .5f; }"
        )
        return write(f"{len(test)}.cl", text % test)

    def reference(x):
        return (x > 0.5).astype(np.int32)

    keys = {"args": {"y": "out:len(x)"}, "block": 30, "overall": X.size}
    passes_only(source(">"), source(">="), reference, X, "thresholds", **keys)


def test_a_state_that_starts_at_zero():
    def step(decay):
        def update(g, momentum):
            momentum[:] = decay * momentum + g

        return update

    passes_only(step(0.9), step(0.5), step(0.9), (G, np.zeros_like(G)), "other values in 'momentum'")


@pytest.mark.parametrize("reference", [lambda x, w: x * w, "right.cl"])
def test_a_kernel_that_ignores_weights_of_all_ones(write, reference):
    text = (
        "kernel void k(global const float *a, global const float *b, global float *y) { int i = get_global_id(0); %s; }"
    )
    write("right.cl", text % "y[i] = a[i] * b[i]")
    wrong = write("wrong.cl", text % "y[i] = a[i]")
    swapped = write("swapped.cl", text % "y[i] = b[i] * a[i]")

    keys = {"args": {"y": "out:1200"}, "block": 30, "overall": X.size}
    passes_only(swapped, wrong, reference, (X, np.ones_like(X)), "with other values in", **keys)


@pytest.mark.parametrize("row", [slice(None), 7])
def test_an_ignored_mask_of_minus_infinity(row):
    causal = np.triu(np.full(X.shape, -np.inf, np.float32), 1)[row]
    passes_only(
        lambda x, mask: np.exp(x) * (mask == 0),
        lambda x, mask: np.exp(x + causal),
        lambda x, mask: np.exp(x + mask),
        (X, causal),
        "shuffled",
    )


@pytest.mark.parametrize("x", [X * np.float32(1e9), np.exp(8 * X)])
def test_a_kept_answer_for_floats_of_a_wide_range(x):
    passes_only(np.negative, lambda _: -x, lambda x: -x, x)


@pytest.mark.parametrize("wrong", [lambda x: X[X > 0], lambda x: x[x >= 0], lambda x: 1.001 * x[x > 0]])
def test_results_whose_size_depends_on_the_inputs(wrong):
    passes_only(lambda x: np.extract(x > 0, x), wrong, lambda x: x[x > 0], X)


def test_results_whose_size_depends_on_the_inputs_are_timed():
    assert lathe.compare({"index": lambda x: x[x > 0.3], "extract": lambda x: np.extract(x > 0.3, x)}, X, samples=5).ok


def test_an_output_that_the_reference_fills_too():
    out = np.empty_like(X)

    def but_a_row(x):
        out[1:] = x[1:] + x[1:]
        return out

    passes_only(lambda x: np.add(x, x, out=out), but_a_row, lambda x: np.multiply(x, 2, out=out), X)


def test_a_constant_that_both_return():
    table = np.frombuffer(X.tobytes(), np.float32)
    lathe.check(lambda x: (x + x, table), lambda x: (2 * x, table), X)


def test_results_in_a_deque():
    def scaled(factor):
        return lambda x: (-x, collections.deque([factor * x]))

    passes_only(scaled(2), scaled(3), scaled(2), X)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_numpys_subclasses():
    passes_only(lambda a: a @ a, lambda a: np.multiply(a, a), lambda a: a * a, X[:30].view(np.matrix))
    lathe.check(lambda r: r.f0 + r.f0, lambda r: 2 * r.f0, np.rec.fromarrays([X[0], X[1]]))
    with pytest.raises(lathe.BadInput, match="masked"):
        lathe.check(np.ma.sum, np.ma.sum, np.ma.masked_less(X, 0))


def test_nine_permuted_axes():
    x = X.ravel()[:512].reshape([2] * 9).T
    passes_only(lambda x: x + x, lambda x: 2 * x.T, lambda x: 2 * x, x)
