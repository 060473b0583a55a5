"""lathe.explain."""

import json

import lathe
import numpy as np
import pytest

GATHER = """__global__ void gather(const int *index, const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[index[i]];
}"""


def test_counts_follow_the_arrays(write, tmp_path):
    n = 1 << 18
    args = {"index": np.arange(n, dtype=np.int32) * 8, "in": np.ones(8 * n, np.float32), "out": f"out:{n}"}
    explanation = lathe.explain(write("gather.cu", GATHER), args=args, block=256, overall=n, quick=True)

    assert explanation.ok and explanation.result.ok
    assert explanation.counts.load_sectors == n // 8 + n
    assert (explanation.causes[0].kind, explanation.causes[0].line) == ("uncoalesced", 3)
    assert "gather.cu:3: uncoalesced" in str(explanation)

    explanation.save("page.html")
    explanation.save("explanation.json")
    assert "in[index[i]]" in (tmp_path / "page.html").read_text()
    assert json.loads((tmp_path / "explanation.json").read_text())["limit"] == explanation.limit


def test_a_wrong_kernel_has_no_causes():
    args = {"n": 64, "a": 2, "x": "random:n", "y": "random:n"}
    explanation = lathe.explain("saxpy.cu", args=args, block=64, overall="n", reference=lambda a, x, y: a * x - y)
    assert not explanation.ok and explanation.causes == []
    assert "mismatch" in str(explanation)


def test_bad_input_raises():
    with pytest.raises(lathe.BadInput):
        lathe.explain("saxpy.cu", block=64, grid=1)
    with pytest.raises(lathe.BadInput, match="without arguments"):
        lathe.explain(lambda x: x, args={"x": 1})
