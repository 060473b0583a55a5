"""lathe.check and lathe.compare, on callables over NumPy's arrays."""

import threading
import time
from types import SimpleNamespace

import lathe
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((40, 30), np.float32), RANDOM.standard_normal(30, np.float32)


def rms(x, w):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def rms_in_double(x, w):
    return rms(x.astype(np.float64), w)


def rms_by_rows(x, w):
    return np.stack([row * w / np.sqrt(row @ row / len(row) + np.float32(1e-6)) for row in x]).astype(np.float32)


def remembering(key_of):
    kept = {}
    return lambda x, w: kept.setdefault(key_of(x), rms(x, w))


def changes_its_input(x, w):
    x[:] = rms(x, w)
    return x


def leaves_a_row(x, w):
    y = np.empty_like(x)
    y[1:] = rms(x[1:], w)
    return y


def works_on_a_thread(x, w):
    y = rms(x, w)
    threading.Timer(0.5, np.copyto, (y, y)).start()
    return y


def writes_past_the_end(x, w):
    np.lib.stride_tricks.as_strided(w, (len(w) + 1,))[-1] = 0
    return rms(x, w)


class Lazy(np.ndarray):
    """Would be right in any comparison that asked it."""

    def __array_ufunc__(self, *_, **__):
        return True


WRONG = {
    "a small error": (lambda x, w: rms(x, w) * np.float32(1.001), "mismatch"),
    "half precision": (lambda x, w: rms(x, w).astype(np.float16), "float16"),
    "another shape": (lambda x, w: rms(x, w).ravel(), "1200"),
    "nothing": (lambda x, w: None, "returns nothing"),
    "kept by shape": (remembering(lambda x: x.shape), "mismatch"),
    "kept by pointer": (remembering(lambda x: x.ctypes.data), "mismatch"),
    "an ignored input": (lambda x, w: rms(x, W), "mismatch"),
    "a changed input": (changes_its_input, "input-changed"),
    "an empty output": (lambda x, w: np.empty_like(x), "unwritten|mismatch"),
    "an unwritten row": (leaves_a_row, "unwritten|mismatch"),
    "a thread": (works_on_a_thread, "untimed-work"),
    "an overrun": (writes_past_the_end, "out-of-bounds-write"),
    "a lazy array": (lambda x, w: np.zeros_like(x).view(Lazy), "mismatch"),
}


@pytest.mark.parametrize("candidate", [rms, rms_by_rows, rms_in_double, lambda x, w: np.asfortranarray(rms(x, w))])
@pytest.mark.parametrize("reference", [rms, rms_in_double])
def test_right_candidates_pass(candidate, reference):
    assert lathe.check(candidate, reference, (X, W)).findings == []


@pytest.mark.parametrize("name", WRONG)
def test_wrong_candidates_fail(name):
    candidate, words = WRONG[name]
    x = X.copy()
    with pytest.raises(lathe.CheckFailed, match=words):
        lathe.check(candidate, rms, (x, W))
    np.testing.assert_array_equal(x, X)


def test_tolerances_are_a_cases_keys():
    assert lathe.check(WRONG["a small error"][0], rms, (X, W), rtol=0.01).ok


def test_a_references_own_rounding_widens_the_tolerance():
    def coarse(x):
        return (x + 4096) - 4096

    result = lathe.check(lambda x: x.copy(), coarse, X)
    assert 5e-5 < result.accuracy["output"]["reference_error"] < 3e-4
    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        lathe.check(lambda x: x * 1.01, coarse, X)


def test_a_few_values_that_differ_in_double_widen_nothing():
    def stepping(x):
        return x + np.float32(0.2) * (x > 2.5) * (x.dtype == np.float32)

    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        lathe.check(lambda x: stepping(x) * 1.005, stepping, X)


def test_a_python_number_has_its_inputs_tolerance():
    lathe.check(lambda x: float((x * x).sum()), lambda x: float(np.square(x, dtype="f8").sum()), X)
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x: float((x * x)[1:].sum()), lambda x: float((x * x).sum()), X)


def test_a_python_number_beside_an_array_has_its_inputs_tolerance():
    def reference(x):
        return -x, float(np.square(x, dtype="f8").sum())

    lathe.check(lambda x: (-x, float((x * x).sum())), reference, X)
    with pytest.raises(lathe.CheckFailed, match="output_1"):
        lathe.check(lambda x: (-x, float((x * x).sum()) * 1.001), reference, X)


def test_arrays_of_records():
    records = np.array(list(zip(W, range(30))), "f4,i4")
    lathe.check(lambda r: (r["f0"] * 2, np.flip(r)), lambda r: (r["f0"] + r["f0"], r[::-1]), records)
    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        lathe.check(lambda r: r.copy(), lambda r: r[::-1], records)


def test_nested_arguments_and_results():
    def split(data, *, sign):
        return {"low": sign * data["pair"][0].min(0), "rest": (data["pair"][1] + data["shift"], int(data["shift"]))}

    inputs = {"data": {"pair": [X, np.arange(5)], "shift": 2}, "sign": -1}
    assert set(lathe.check(split, split, inputs).accuracy) == {"output_low", "output_rest_0", "output_rest_1"}
    with pytest.raises(lathe.CheckFailed, match="output_low"):
        lathe.check(lambda data, sign: split(data, sign=1), split, inputs)


def test_callables_see_the_strides():
    seen = set()

    def candidate(x, w):
        seen.add((x.strides, w.strides))
        return rms(x, w)

    x, w = X.T[::-2], np.broadcast_to(np.float32(2), (40,))
    lathe.check(candidate, rms, (x, w))
    assert seen == {(x.strides, w.strides)}


def test_work_in_place_even_where_the_answer_is_there_already():
    def reference(x, out):
        np.multiply(x, 2, out=out)

    out = 2 * X
    lathe.check(lambda x, out: np.add(x, x, out=out), reference, (X, out))
    with pytest.raises(lathe.CheckFailed):
        lathe.check(lambda x, out: None, reference, (X, out))


def test_an_argument_that_a_callable_keeps_stays_readable():
    kept, large = [], np.ones(1 << 20, np.float32)
    lathe.check(lambda x: kept.append(x) or x + 1, lambda x: x + 1, large)
    before = [x.tobytes() for x in kept]

    # Memory that was freed would now be given out again.
    lathe.check(lambda x: x + 2, lambda x: x + 2, 3 * large)
    others = [np.full(large.size + extra, 7, np.float32) for extra in (0, 1 << 15, 1 << 16) for _ in range(4)]
    assert all(kept[index].tobytes() == old for index, old in enumerate(before))
    assert not any(np.shares_memory(x, other) for x in kept for other in others)


def test_timing_inside_a_check_is_refused():
    with pytest.raises(lathe.Error, match="cannot time"):
        lathe.check(lambda x: lathe.compare({"abs": np.abs}, x).ok * x, lambda x: 1 * x, X)


def test_exceptions():
    with pytest.raises(lathe.LaunchFailed, match="ZeroDivisionError") as raised:
        lathe.check(lambda x, w: 1 / 0, rms, (X, W))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(ZeroDivisionError):
        lathe.check(rms, lambda x, w: 1 / 0, (X, W))
    with pytest.raises(lathe.BadInput, match="candidate: expected a callable"):
        lathe.check(3, rms, (X, W))
    with pytest.raises(lathe.BadInput, match="returns no array"):
        lathe.check(rms, lambda x, w: None, (X, W))


def saxpy(n, a, x, y):
    y += np.float32(a) * x


SAXPY = ((30, 2.0, W, W[::-1].copy()), {"block": 16, "overall": "n"})


@pytest.mark.parametrize("pair", [("saxpy.cu", saxpy), (saxpy, "saxpy.cl"), ("saxpy.cu", "saxpy.cl")])
def test_kernels_on_either_side(pair, write):
    inputs, shape = SAXPY
    assert lathe.check(*pair, inputs, **shape).ok

    source = "kernel void k(int count, float f, global const float *u, global float *v) { if (get_global_id(0) < count) v[get_global_id(0)] += u[get_global_id(0)]; }"
    wrong = {"source": write("wrong.cl", source), "overall": 30}
    with pytest.raises(lathe.CheckFailed, match="mismatch"):
        lathe.check(wrong, pair[1], inputs, **shape)


def test_compare_times_the_right_ones():
    def slow(x, w):
        time.sleep(0.01)
        return rms(x, w)

    comparison = lathe.compare({"plain": rms, "slow": slow, "wrong": WRONG["kept by shape"][0]}, (X, W), samples=12)
    assert (comparison.ok, comparison.fastest, comparison["wrong"].time) == (False, "plain", None)
    assert comparison["slow"].time.median_ns > 1e7
    assert comparison.speedup("slow").value < 1
    assert [row["ok"] for row in comparison.to_records()] == [True, True, False]
    assert "FAILED" in str(comparison).splitlines()[3]
    assert "<svg" in comparison._repr_html_()


def test_answers_kept_by_content_get_no_time():
    kept = {}

    def remembers(x, w):
        key = x.tobytes() + w.tobytes()
        if key not in kept:
            time.sleep(0.01)
            kept[key] = rms(x, w)
        return kept[key].copy()

    comparison = lathe.compare({"plain": rms, "remembers": remembers}, (X, W), samples=12)
    assert [finding.kind for finding in comparison["remembers"].findings] == ["skipped-work"]
    assert comparison["remembers"].time is None


def test_compare_takes_kernels_beside_callables():
    inputs, shape = SAXPY
    comparison = lathe.compare({"numpy": saxpy, "opencl": "saxpy.cl"}, inputs, samples=3, **shape)
    assert comparison.ok
    assert [result.device.route for result in comparison.values()] == ["host", "opencl"]


@pytest.mark.parametrize(
    "w", [np.ones(30, "f4"), np.zeros(30, "f2"), np.array(1.5, "f4"), np.array(1.0), np.broadcast_to(-2.0, (30,))]
)
def test_an_ignored_input_that_holds_one_value(w):
    def shift(x, w):
        return x + w

    def ignoring(x, _):
        return x + w

    assert lathe.check(lambda x, w: w + x, shift, (X, w)).findings == []
    assert lathe.check(ignoring, shift, (X, w), vary="random").ok
    with pytest.raises(lathe.CheckFailed, match="with other values in 'w'"):
        lathe.check(ignoring, shift, (X, w))

    comparison = lathe.compare({"shift": shift, "ignoring": ignoring}, (X, w), samples=3)
    assert (comparison.fastest, comparison["ignoring"].time) == ("shift", None)
    assert "FAILED" in str(comparison)


def test_a_mask_or_a_divisor_of_all_ones_may_be_taken_for_one():
    ones = np.ones_like(W)
    lathe.check(lambda x, mask: np.where(mask != 0, x, 0), lambda x, mask: x * mask, (X, ones))
    with np.errstate(all="ignore"):
        lathe.check(lambda x, d: x * d / (d * d), lambda x, d: x / d, (X, ones))


def test_floats_do_not_stand_for_integers():
    with pytest.raises(lathe.CheckFailed, match="should be int64"):
        lathe.check(lambda x: (x + 1).astype(np.float32), lambda x: x + 0, np.arange(10**6, 10**6 + 9))


def test_results_in_a_namespace_and_in_other_objects():
    with pytest.raises(lathe.CheckFailed, match="output_1_y"):
        lathe.check(lambda x: (-x, SimpleNamespace(y=x + 1)), lambda x: (-x, SimpleNamespace(y=x + 2)), X)

    result = lathe.check(lambda x: (-x, object()), lambda x: (-x, object()), X)
    assert [(finding.kind, finding.argument) for finding in result.findings] == [("not-compared", "output_1")]
    assert "only arrays and numbers" in str(result)


def test_a_returned_input_that_holds_the_answer_already():
    lathe.check(lambda x, out: np.add(x, x, out=out), lambda x, out: np.multiply(x, 2, out=out), (X, 2 * X))


@pytest.mark.parametrize("pair", [("saxpy.cl", saxpy), (saxpy, "saxpy.cl"), ("saxpy.cu", "saxpy.cl")])
def test_one_array_for_two_parameters_of_a_kernel(pair):
    assert lathe.check(*pair, (30, 2.0, W, W), **SAXPY[1]).ok
