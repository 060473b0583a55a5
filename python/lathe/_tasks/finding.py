"""Finds the tasks and the candidates that a command names, and pairs them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._errors import BadInput
from .definitions import DefinitionTask, is_solution
from .files import parse_json, read_start, read_whole
from .gpu_mode import GpuModeTask
from .kernelbench import KernelBenchTask
from .task import Task

_FORMATS = (GpuModeTask, DefinitionTask, KernelBenchTask)


def _files_under(path: Path) -> list[Path]:
    if not path.exists():
        raise BadInput(f"{path}: there is no such file or folder")
    if not path.is_dir():
        return [path]
    files = (each for each in path.rglob("*") if each.is_file())
    return sorted(each for each in files if not any(part.startswith(".") for part in each.relative_to(path).parts))


def open_task(path: Path, options: Mapping[str, Any]) -> Task:
    task: Task = next(kind for kind in _FORMATS if kind.is_at(path))(path, options)
    return task


def _task_files(path: Path) -> list[Path]:
    if path.name == "reference.py" and path.with_name("task.yml").is_file():
        return [path.with_name("task.yml")]

    files = _files_under(path)
    for kind in _FORMATS:
        found = [each for each in files if kind.is_at(each)]
        if found:
            return found

    if path.suffix == ".json" and not path.is_dir():
        parse_json(read_whole(path), path)  # which names the cause, if the file is broken
    raise BadInput(
        f"{path} is not a task: expected KernelBench's file with get_inputs(), GPU MODE's folder with task.yml, or the "
        "JSON definition of FlashInfer-Bench or SOL-ExecBench"
    )


def _is_candidate(path: Path, task: Task) -> bool:
    """Other files in a folder of candidates are what those import."""
    if isinstance(task, DefinitionTask):
        return is_solution(path)
    name = b"custom_kernel" if isinstance(task, GpuModeTask) else b"ModelNew"
    return path.suffix == ".py" and name in read_start(path)


def pair_up(
    tasks_path: Path, candidates_path: Path, options: Mapping[str, Any]
) -> tuple[list[tuple[Task, Path]], list[str]]:
    """The pairs, and warnings of what was left out."""
    task_files, warnings = _task_files(tasks_path), []
    tasks = []
    for file in task_files:
        try:
            tasks.append(open_task(file, options))
        except BadInput as error:
            if len(task_files) == 1:
                raise
            warnings.append(str(error))
    if not tasks:
        raise BadInput("\n".join(warnings))

    candidates = _files_under(candidates_path)
    if candidates_path.is_dir():
        own_files = {file.resolve() for task in tasks for file in task.files()}
        candidates = [each for each in candidates if each.resolve() not in own_files and _is_candidate(each, tasks[0])]

    pairs = []
    for candidate in candidates:
        meant = tasks if len(task_files) == 1 else [task for task in tasks if task.is_meant_by(candidate)]
        if len(meant) == 1:
            pairs.append((meant[0], candidate))
        else:
            warnings.append(f"{candidate} is left out: it is named after {len(meant) or 'none'} of the tasks")
    if not pairs:
        raise BadInput("\n".join([*warnings[:10], f"{candidates_path} has no candidate for {tasks_path}"]))

    # Each is later copied, hashed or imported.
    for file in {file for task, candidate in pairs for file in (candidate, *task.files()) if file.exists()}:
        read_whole(file)
    return pairs, warnings
