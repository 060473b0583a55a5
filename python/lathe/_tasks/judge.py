"""Judges one candidate on one task. The reference runs in this process, and so does the library's checker."""

from __future__ import annotations

import json
import math
import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _arrays, _trees
from .._arrays import Layout
from .._callables import candidate_call
from .._calls import Call, Function
from .._errors import Error
from .._problems import Problem, with_outputs
from .._results import Result, time_ratio
from .._running import execute, judge_entries
from .._serving.transfer import duplicate
from .._session import Session
from .contestant import Contestant
from .finding import open_task
from .gpu_mode import GpuModeTask
from .processes import end_group_with
from .task import Task, Workload

Record = dict[str, Any]

_CASE_KEYS = ("rtol", "atol", "precision", "vary", "samples")


def _call_on_copies(problem: Problem, reference: Function, poisoned: str | None = None) -> Any:
    copies = {}
    for name, array in problem.arrays.items():
        source = (
            array.memory if name != poisoned else _arrays.describe(np.full(array.memory.size, 0xFF, np.uint8)).memory
        )
        copies[name] = _arrays.view(duplicate(source, array.layout), array.layout)
    return problem.call.apply(reference, copies)()


def _is_room_for_output(problem: Problem, reference: Function, name: str) -> bool:
    """Whether an input is only there for the candidate to write its answer into, which some references never touch."""
    layout = problem.call.inputs[name]
    alike = (each for each in problem.call.outputs.values() if math.prod(each.shape) == math.prod(layout.shape))
    if not any(each.scalar in (layout.scalar, "f64") for each in alike):
        return False

    try:
        outputs = problem.call.name_outputs(_call_on_copies(problem, reference, poisoned=name)).values()
    except Exception:
        return False
    if layout.scalar in _arrays.FLOAT_BYTES:
        return not any((output != output).any() for output in outputs if _arrays.is_array(output))
    usual = problem.call.name_outputs(_call_on_copies(problem, reference)).values()
    return all((a == b).all() for a, b in zip(outputs, usual) if _arrays.is_array(a))


def _free_cached_memory() -> None:
    """The largest tasks leave no room for PyTorch's cache beside the library's buffers."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and torch.cuda.memory_reserved() > 4 << 30:
        torch.cuda.empty_cache()


class Judge:
    def __init__(self, task: Task, reference: Function, contestant: Contestant) -> None:
        self._task = task
        self._reference = reference
        self._contestant = contestant
        self._keys = {key: task.options[key] for key in _CASE_KEYS if task.options.get(key)}
        self._own_scalars: dict[str, str] = {}  # of the outputs that the candidate gives in another type

    def _own_outputs(self, call: Call) -> dict[str, Layout]:
        return {
            name: Layout.of_scalars(each.library, self._own_scalars[name], each.shape, each.device)
            for name, each in call.outputs.items()
            if self._own_scalars.get(name, each.scalar) != each.scalar
        }

    def _pose(self, session: Session, inputs: Mapping[str, Any]) -> Problem:
        problem = Problem(session, self._reference, dict(inputs), len(inputs), self._task.before_call)
        problem.rehearse_reference(counts_gradients=False)

        if isinstance(self._task, GpuModeTask):
            # Only what is returned counts there. A task may pass a tensor for the answer, to use or to leave.
            untouched = problem.call.inputs.keys() - problem.call.roles.keys()
            spare = {name for name in untouched if _is_room_for_output(problem, self._reference, name)}
            problem.call.roles.update(dict.fromkeys(spare | problem.returned_inputs, "scratch"))

        _free_cached_memory()
        return problem

    def _own_verdict(
        self, session: Session, workload: Workload, inputs: Mapping[str, Any]
    ) -> tuple[Result, str | None]:
        """One call on the task's own inputs, judged by the task's own rule, which gets outputs of any type."""
        problem = self._pose(session, inputs)
        call = replace(problem.call, outputs={**problem.call.outputs, **self._own_outputs(problem.call)})
        host = self._contestant.ask("serve", call)

        entry = with_outputs(
            session, problem.entry_at(host, call, {}, is_checked=False), {**call.inputs, **call.outputs}
        )
        result = execute(session, [entry], "once")[0]
        if not call.outputs.keys() <= result.outputs.keys():
            return result, result.problem

        self._task.before_call()
        expected = _call_on_copies(problem, self._reference)
        names = {id(leaf): name for name, leaf in call.name_outputs(expected).items()}
        outputs = _trees.map_leaves(
            expected, lambda _, leaf: result.outputs[names[id(leaf)]] if id(leaf) in names else leaf, ""
        )
        result.outputs = {}

        self._task.before_call()
        try:
            return result, self._task.own_problem(workload, _copy_of_inputs(problem, inputs), outputs, expected)
        except Exception as error:
            return result, f"its check raised {type(error).__name__}: {error}"

    def judge(self, workload: Workload) -> Record:
        inputs = self._task.inputs(workload)
        with Session() as session:
            result, own_problem = self._own_verdict(session, workload, inputs)
        if any(finding.kind == "mismatch" for finding in result.findings):
            # No values are compared yet, so it is a shape or a type. The candidate's types show only in a call.
            self._own_scalars = self._contestant.ask("returned_scalars")
            with Session() as session:
                result, own_problem = self._own_verdict(session, workload, inputs)

        record: Record = {"name": workload.name, "task_verdict": _verdict(own_problem)}
        if not result.ok:
            return self._conclude(record, result)

        untrained = self._task.untrained_parameters()
        self._task.vary_parameters(untrained)
        self._contestant.ask("vary_parameters", untrained)
        if untrained:
            record["varied_parameters"] = [name for name, *_ in untrained]

        with Session() as session:
            problem = self._pose(session, inputs)
            call = candidate_call(problem.call, self._own_outputs(problem.call))
            entries = [problem.entry_at(self._contestant.ask("serve", call), call, self._keys)]
            if workload.is_timed:
                entries.append(problem.baseline_entry("reference", {}))
            result, *baseline = judge_entries(problem, entries, "time" if workload.is_timed else "check")

        if baseline and baseline[0].time and result.time:
            speedup = time_ratio(result, baseline[0], are_paired=True)
            record.update(
                speedup=speedup.value, interval=[speedup.low, speedup.high if math.isfinite(speedup.high) else None]
            )
        if baseline:
            record["reference_result"] = dict(baseline[0])
        return self._conclude(record, result)

    def _conclude(self, record: Record, result: Result) -> Record:
        problem = result.problem
        if result.status == "launch-failed":
            problem = self._contestant.ending() or problem

        status = "check-failed" if result.ok and not record["task_verdict"]["passed"] else result.status
        if status != "ok":
            record.pop("speedup", None)
            record.pop("interval", None)
        return {**record, "status": status, "verdict": _verdict(problem), "result": dict(result)}


def _copy_of_inputs(problem: Problem, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    """The task's check may run its reference, which may write into them."""
    if not problem.call.roles:
        return inputs
    return dict(zip(inputs, _call_on_copies(problem, lambda *arguments: arguments)))


def _verdict(problem: str | None) -> Record:
    return {"passed": problem is None, "message": problem}


def _first_failure(records: list[Record], key: str) -> Record:
    for record in records:
        if not record[key]["passed"]:
            return _verdict(
                f"{record['name']}: {record[key]['message']}" if len(records) > 1 else record[key]["message"]
            )
    return _verdict(None)


def _geometric_mean(values: list[Any]) -> float | None:
    if None in values:
        return None
    return math.exp(sum(map(math.log, values)) / len(values)) if all(values) else 0


def summarize(records: list[Record]) -> Record:
    status = next((record["status"] for record in records if record["status"] != "ok"), "ok")
    summary: Record = {"status": status, **{key: _first_failure(records, key) for key in ("verdict", "task_verdict")}}
    if status not in ("ok", "check-failed"):
        summary["error"] = summary["verdict"]["message"]

    timed = [record for record in records if "speedup" in record]
    if status == "ok" and timed:
        summary["speedup"] = _geometric_mean([record["speedup"] for record in timed])
        summary["interval"] = [_geometric_mean([record["interval"][side] for record in timed]) for side in (0, 1)]
    return {**summary, "device": records[0]["result"].get("device"), "workloads": records}


def _chosen_workloads(task: Task) -> list[Workload]:
    workloads, limit = task.workloads(), task.options.get("limit")
    if not any(each.is_timed for each in workloads):
        workloads = [replace(each, is_timed=True) for each in workloads]
    return [
        each for is_timed in (False, True) for each in [one for one in workloads if one.is_timed == is_timed][:limit]
    ]


def judge_candidate(task: Task, candidate: Path, folder: Path) -> Record:
    for name in ("judge", "contestant"):
        (folder / name).mkdir()

    contestant = Contestant(task, candidate, folder / "contestant")
    try:
        judge = Judge(task, task.load_reference(folder / "judge"), contestant)
        contestant.reply()

        records: list[Record] = []
        for workload in _chosen_workloads(task):
            records.append(judge.judge(workload))
            _free_cached_memory()
            # After a mere disagreement of the two verdicts, the other one still needs all of the workloads.
            if records[-1]["status"] not in ("ok", "check-failed") or not any(
                records[-1][key]["passed"] for key in ("verdict", "task_verdict")
            ):
                break
        return summarize(records)
    finally:
        contestant.close()


def main(arguments: list[str]) -> int:
    request = json.loads(arguments[0])
    end_group_with(sys.stdin.fileno())
    try:
        task = open_task(Path(request["task"]), request["options"])
        record = judge_candidate(task, Path(request["candidate"]), Path(request["folder"]))
    except Error as error:
        record = {"status": error.status, "error": str(error)}
    except Exception as error:
        lines = traceback.format_exception(type(error), error, error.__traceback__, limit=-3)
        record = {"status": "bad-input", "error": f"the task itself failed:\n{''.join(lines)[-4000:].rstrip()}"}

    draft = Path(request["folder"], "verdict.part")
    try:
        draft.write_text(json.dumps(record))
        draft.rename(draft.with_suffix(".json"))
    except OSError as error:
        os._exit(error.errno or 1)  # where this fails, nothing can be printed to a file either
    os._exit(0)  # nothing is left to do, and a driver can take seconds to shut down
