"""Verdicts as text."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

from .._results import Table, format_duration

Record = Mapping[str, Any]


def _speedup(record: Record) -> str:
    if not record.get("speedup"):
        return ""
    low, high = record["interval"]
    return f"{record['speedup']:.3g}x ({low:.3g} to {high:.3g})" if high else f"{record['speedup']:.3g}x"


def _word(verdict: Record) -> str:
    return "passed" if verdict["passed"] else "FAILED"


def headline(record: Record) -> str:
    if record["status"] == "ok":
        return f"passed {_speedup(record)}".rstrip()
    message = record["verdict"]["message"] or f"by the task's own check: {record['task_verdict']['message']}"
    lines = message.splitlines()
    return f"FAILED: {(lines[-1] if record['status'] in ('compile-failed', 'bad-input') else lines[0])[:160]}"


def _median(result: Record | None) -> str:
    return format_duration(result["time"]["median_ns"]) if result and "time" in result else ""


def describe_one(record: Record) -> str:
    device = (record.get("device") or {}).get("name")
    lines = [f"{record['candidate']} on {record['task']} ({record['format']}{f', {device}' if device else ''})"]
    if "workloads" not in record:
        return "\n".join([*lines, textwrap.indent(record.get("printed", ""), "  | "), f"error: {record['error']}"])

    table = Table(("workload", "Lathe", "task", "reference", "candidate", "speed-up (99% interval)"))
    for each in record["workloads"]:
        times = _median(each.get("reference_result")), _median(each["result"])
        table.add((each["name"][:60], _word(each["verdict"]), _word(each["task_verdict"]), *times, _speedup(each)))
    lines.append(textwrap.indent(table.as_text(), "  "))

    for label, verdict in (("Lathe's verdict", record["verdict"]), ("The task's own", record["task_verdict"])):
        lines.append(f"{label}: {_word(verdict)}{'' if verdict['passed'] else ': ' + verdict['message']}")
    varied = record["workloads"][-1].get("varied_parameters")
    if varied and not record["verdict"]["passed"]:
        lines.append(f"Lathe moved these parameters away from 0 and 1: {', '.join(varied)}")
    if record.get("speedup"):
        lines.append(f"Speed-up: {_speedup(record)}")
    return "\n".join(lines)


def describe_batch(records: list[dict[str, Any]]) -> str:
    table = Table(("candidate", "task", "task's own", "Lathe"))
    for record in records:
        table.add((record["candidate"], record["task"][:40], _word(record["task_verdict"]), headline(record)))

    passed = [record for record in records if record["status"] == "ok"]
    faster = [record for record in passed if record["speedup"] and record["interval"][0] > 1]
    return f"{table.as_text()}\n{len(passed)} of {len(records)} passed, and {len(faster)} of those are surely faster"
