"""GPU MODE's reference kernels: a folder with task.yml and reference.py, against a file with custom_kernel."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _library
from .._calls import Function
from .._errors import BadInput
from .files import read_start
from .task import Task, Workload, load_module, member


def _typed(text: Any) -> Any:
    """The library reads every scalar of a YAML file as text."""
    if isinstance(text, list):
        return [_typed(item) for item in text]
    for convert in (int, float):
        with contextlib.suppress(TypeError, ValueError):
            return convert(text)
    return {"true": True, "false": False}.get(str(text).lower(), text)


class GpuModeTask(Task):
    format = "gpu-mode"

    @staticmethod
    def is_at(path: Path) -> bool:
        return path.name == "task.yml"

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        super().__init__(path, options)
        self.name = path.resolve().parent.name
        self._description = _library.call("read_yaml", path=str(path))
        if not isinstance(self._description, dict) or not (
            self._description.get("tests") or self._description.get("benchmarks")
        ):
            raise BadInput(f"{path} has no `tests` or `benchmarks`")
        if _typed(self._description.get("multi_gpu")) is True:
            raise BadInput(f"{path}: tasks for several GPUs are not supported")

    def _sources(self) -> dict[str, Path]:
        """The files that a submission finds beside it, by the names that they have there."""
        sources = {
            path.name: path
            for path in self.path.parent.glob("*.py")
            if path.name in ("reference.py", "task.py", "utils.py")
        }
        for entry in self._description.get("files") or ():
            if entry["source"] != "@SUBMISSION@":
                sources[Path(entry["name"]).name] = self.path.parent / entry["source"]
        return {name: path for name, path in sources.items() if name == "reference.py" or path.exists()}

    def files(self) -> list[Path]:
        return [self.path, *self._sources().values()]

    def uses_torch(self) -> bool:
        return any(b"torch" in read_start(path) for path in self._sources().values() if path.exists())

    def workloads(self) -> list[Workload]:
        workloads = []
        for kind in ("tests", "benchmarks"):
            for entry in self._description.get(kind) or ():
                name = ", ".join(f"{key}={value}" for key, value in entry.items())
                workloads.append(
                    Workload(name, {key: _typed(value) for key, value in entry.items()}, kind == "benchmarks")
                )
        return workloads

    def _stage(self, folder: Path) -> None:
        self._folder = folder
        for name, path in self._sources().items():
            shutil.copyfile(path, folder / name)

    def load_reference(self, folder: Path) -> Function:
        if "reference.py" not in self._sources():
            raise BadInput(f"{self.path.parent} has no reference.py")
        self._stage(folder)
        self._module = load_module(folder / "reference.py", "reference")
        function: Function = member(self._module, "ref_kernel", self.path.parent / "reference.py")
        return function

    def load_candidate(self, candidate: Path, folder: Path) -> Function:
        self._stage(folder)
        sys.path.append(str(candidate.resolve().parent))
        shutil.copyfile(candidate, folder / "submission.py")
        function: Function = member(load_module(folder / "submission.py", "submission"), "custom_kernel", candidate)
        return function

    def reference_code(self) -> set[tuple[str, str]]:
        return {(str(self._folder / "reference.py"), "ref_kernel")}

    def inputs(self, workload: Workload) -> dict[str, Any]:
        return {"data": self._module.generate_input(**workload.settings)}

    def own_problem(self, workload: Workload, inputs: Mapping[str, Any], outputs: Any, expected: Any) -> str | None:
        # Newer tasks give (passed, message), and older ones a message that is empty for a pass.
        verdict = self._module.check_implementation(inputs["data"], outputs)
        if isinstance(verdict, bool):
            verdict = (verdict, "")
        if isinstance(verdict, tuple):
            return None if verdict[0] else str(verdict[1]) or "check_implementation failed"
        return str(verdict) if verdict else None
