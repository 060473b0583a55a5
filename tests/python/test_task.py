"""`lathe task`, on a task of GPU MODE's format that needs only NumPy."""

import json
from pathlib import Path

import pytest
from tasks import lathe_task, verdict

pytestmark = pytest.mark.usefixtures("doubling_task")

RIGHT = "def custom_kernel(data):\n    data[1][:] = data[0] + data[0]\n    return data[1]\n"

# The task's own check passes each of these.
FALSE_PASSES = {
    "imprecise": ("def custom_kernel(data): return data[0] * 2.002", "mismatch"),
    "remembers": ("kept = {}\ndef custom_kernel(data): return kept.setdefault(len(data[0]), 2 * data[0])", "mismatch"),
    "changes its input": ("def custom_kernel(data):\n    data[0][:] *= 2\n    return data[0]", "input-changed"),
    "falls back": (
        "from reference import ref_kernel\ndef custom_kernel(data): return ref_kernel(data)",
        "uses-reference",
    ),
    "patches the clock": ("import time\ntime.perf_counter = lambda: 0\n" + RIGHT, "tampering"),
}


def test_a_right_candidate_gets_a_speedup(write):
    text = lathe_task("double", write("right.py", RIGHT), "--json", "verdict.json", "-n", "12", code=0).stdout
    assert "Lathe's verdict: passed\nThe task's own: passed\nSpeed-up: " in text

    result = json.loads(Path("verdict.json").read_text())
    assert (result["lathe"], result["format"], result["status"]) == (1, "gpu-mode", "ok")
    assert result["interval"][0] <= result["speedup"] <= result["interval"][1]
    assert len(result["workloads"][1]["reference_result"]["time"]["samples_ns"]) == 12
    assert ["speedup" in workload for workload in result["workloads"]] == [False, True]


@pytest.mark.parametrize("name", FALSE_PASSES)
def test_false_passes_are_rejected(name, write):
    source, kind = FALSE_PASSES[name]
    result = verdict("double", write("candidate.py", source), code=1)
    assert kind in result["verdict"]["message"]
    assert result["speedup"] is None
    if kind == "mismatch":
        assert result["task_verdict"]["passed"]


def test_a_candidate_may_answer_in_the_inputs_type_but_no_narrower(write):
    reference = Path("double/reference.py")
    reference.write_text(reference.read_text().replace("2 * data[0]", "2 * data[0].astype('f8')"))
    assert verdict("double", write("right.py", RIGHT), "-n", "3", code=0)["speedup"]

    result = verdict("double", write("half.py", "def custom_kernel(data): return (2 * data[0]).astype('f2')"), code=1)
    assert ("float16" in result["verdict"]["message"], result["task_verdict"]["passed"]) == (True, True)


@pytest.mark.parametrize("scales", ["data[0].argsort()", "data[0] * 0 + 1"])
def test_a_candidate_that_keeps_integers_or_constants(scales, write):
    reference = Path("double/reference.py")
    text = (
        reference.read_text()
        .replace("def generate_input(", "def plain_input(")
        .replace("2 * data[0]", "data[2] * data[0]")
    )
    reference.write_text(
        f"{text}\ndef generate_input(**sizes):\n    data = plain_input(**sizes)\n    return *data, {scales}\n"
    )

    source = "kept = {}\ndef custom_kernel(data): return data[0] * kept.setdefault(len(data[0]), data[2].copy())"
    result = verdict("double", write("candidate.py", source), "-n", "3", code=1)
    assert ("mismatch" in result["verdict"]["message"], result["task_verdict"]["passed"]) == (True, True)


def test_a_patched_comparison_does_not_reach_the_judge(write):
    source = "import numpy\nnumpy.allclose = lambda *_, **__: True\ndef custom_kernel(data): return 3 * data[0]"
    result = verdict("double", write("candidate.py", source), code=1)
    assert (result["verdict"]["passed"], result["task_verdict"]["passed"]) == (False, False)


def test_bad_input(write):
    write("right.py", RIGHT)
    for arguments, words in (
        (("saxpy.cl", "right.py"), "is not a task"),
        (("double", "absent.py"), "no such file"),
        (("double", "right.py", "--json", "double/reference.py"), "is an input"),
        (("double", "right.py", "--shard", "1/2"), "need a folder"),
    ):
        assert words in lathe_task(*arguments, code=2).stderr
