"""Integer inputs of callables: a candidate may not ignore them, and may rely on their structure."""

import time

import lathe
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((50, 8), np.float32)
INDICES = RANDOM.integers(0, 50, 200)


def failure(candidate, reference, inputs, **keys):
    with pytest.raises(lathe.CheckFailed) as raised:
        lathe.check(candidate, reference, inputs, **keys)
    return next(finding for finding in raised.value.result.findings if finding.severity == "error")


@pytest.mark.parametrize(
    "indices",
    [
        INDICES,
        INDICES.astype("f4"),
        np.sort(INDICES),
        np.arange(40),
        np.tile(np.arange(20), (3, 1)),
        np.array([7, 3, 9]),
    ],
    ids=["random", "floats", "sorted", "positions", "equal rows", "three"],
)
def test_ignored_indices(indices):
    def gather(table, indices):
        return table[indices.astype(int)]

    def ignoring(table, _):
        return gather(table, indices)

    assert lathe.check(lambda table, i: np.take(table, i.astype(int), 0), gather, (TABLE, indices)).findings == []
    assert failure(ignoring, gather, (TABLE, indices)).draw == "shuffled"
    assert lathe.check(ignoring, gather, (TABLE, indices), skip_draws="shuffled").ok
    assert lathe.check(ignoring, gather, (TABLE, indices), vary="random").ok


@pytest.mark.parametrize("reference", [lambda x: np.bincount(x, minlength=50), np.sort, np.sum])
def test_a_kept_answer_for_which_the_order_does_not_matter(reference):
    answer = reference(INDICES)
    assert lathe.check(reference, reference, (INDICES,)).ok
    assert failure(lambda x: answer.copy(), reference, (INDICES,)).draw == "resampled"


def test_answers_kept_by_content_get_no_time():
    kept = {}

    def remembers(x):
        if x.tobytes() not in kept:
            time.sleep(0.01)
            kept[x.tobytes()] = np.cumsum(x)
        return kept[x.tobytes()].copy()

    comparison = lathe.compare({"plain": lambda x: np.cumsum(x), "remembers": remembers}, (INDICES,), samples=12)
    assert [finding.kind for finding in comparison["remembers"].findings] == ["skipped-work"]


def test_a_sparse_matrix_stays_one():
    dense = RANDOM.random((30, 50)) < 0.2
    rows, columns = np.nonzero(dense)
    lengths = dense.sum(1)
    offsets = np.concatenate([[0], np.cumsum(lengths)])

    def reference(offsets, lengths, columns, x):
        matrix = np.zeros((30, 50), "f4")
        matrix[np.repeat(np.arange(30), lengths), columns] = 1
        return matrix @ x

    def by_offsets(offsets, lengths, columns, x):
        segments = np.split(columns, offsets[1:-1])
        assert all((np.diff(segment) > 0).all() for segment in segments)
        return np.stack([x[segment].sum(0) for segment in segments])

    inputs = (offsets, lengths, columns, TABLE)
    assert "shuffled" in lathe.check(by_offsets, reference, inputs).checks.draws
    assert failure(lambda *given: by_offsets(*inputs[:3], given[3]), reference, inputs).draw == "shuffled"


def test_a_view_gets_only_its_own_numbers():
    pairs = np.stack([INDICES, INDICES + 1000], axis=1)
    view = pairs[::-1, 0]
    assert "shuffled" in lathe.check(lambda table, i: table[i], lambda table, i: table[i], (TABLE, view)).checks.draws
    assert failure(lambda table, _: table[view], lambda table, i: table[i], (TABLE, view)).draw == "shuffled"


def test_the_indices_of_a_scatter_stay_distinct():
    def scatter(table, places):
        result = np.zeros_like(table)
        result[places] = table
        return result

    result = lathe.check(lambda table, places: table[np.argsort(places)], scatter, (TABLE, RANDOM.permutation(50)))
    assert "shuffled" in result.checks.draws


def test_numbers_that_the_reference_ignores_stay():
    def reshaping(x, shape):
        assert list(shape) == [50, 2, 4]
        return 2 * x

    assert lathe.check(reshaping, lambda x, shape: 2 * x, (TABLE, np.array([50, 2, 4]))).ok


@pytest.mark.parametrize("lengths", [np.full(50, 8), np.ones(50, bool)])
def test_ignored_lengths_or_masks_that_hold_one_value(lengths):
    def masked(x, lengths):
        return x * (np.arange(8) < lengths[:, None])

    assert lathe.check(masked, masked, (TABLE, lengths)).ok
    assert (
        "with other values in 'lengths'" in failure(lambda x, _: masked(x, lengths), masked, (TABLE, lengths)).message
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_results_that_jump():
    x = RANDOM.standard_normal((300, 1000), np.float32)

    def quantize(x):
        return np.rint(x.astype(float) / np.abs(x).max(1, keepdims=True) * 8191).astype("i2")

    def by_reciprocal(x, levels=8191):
        return np.rint(x * (levels / np.abs(x).max(1, keepdims=True))).astype("i2")

    assert lathe.check(by_reciprocal, quantize, (x,)).accuracy["output"]["on_edges"] > 0
    assert failure(lambda x: by_reciprocal(x, 8190.8), quantize, (x,)).kind == "mismatch"


def test_an_argmax_of_values_that_rounding_makes_equal():
    x = RANDOM.standard_normal((64, 1000), np.float32)
    assert (
        "tiny" in lathe.check(lambda x: np.exp(x).argmax(1), lambda x: x.argmax(1), (x,), check_budget=60).checks.draws
    )
    assert (
        failure(lambda x: 999 - x[:, ::-1].argmax(1), lambda x: x.argmax(1), (x,), check_budget=60).kind == "mismatch"
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("epsilon", [3e-6, 1e-6, 2e-7])
def test_a_stray_epsilon_in_a_quantiser(epsilon):
    def quantize(x, epsilon=0.0):
        return np.rint(x * 127 / (np.abs(x).max(1, keepdims=True) + np.float32(epsilon))).astype("i1")

    x = np.random.default_rng(1).standard_normal((64, 256), np.float32)
    assert failure(lambda x: quantize(x, epsilon), quantize, (x,), check_budget=60).kind == "mismatch"


def test_a_threshold_that_is_slightly_off():
    x = np.random.default_rng(1).standard_normal(8192, np.float32)
    x[(x > 1) & (x < 1.001)] = 0.5
    assert lathe.check(lambda x: x * (x * np.float32(0.1) > 0.1), lambda x: x * (x > 1), (x,)).ok
    assert failure(lambda x: x * (x > 1.001), lambda x: x * (x > 1), (x,), check_budget=60).draw
