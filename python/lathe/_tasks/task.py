"""What the formats of tasks have in common."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from .._calls import Function
from .._errors import BadInput


@dataclass(frozen=True)
class Workload:
    name: str
    settings: Mapping[str, Any]
    is_timed: bool = True


class Task:
    """Making one reads no code. The judge then loads the reference, and the contestant the candidate."""

    format = ""

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        self.path = path
        self.name = path.stem
        self.options = options
        self.seed: int = options["seed"]

    def files(self) -> list[Path]:
        """All that a verdict depends on."""
        return [self.path]

    def is_meant_by(self, candidate: Path) -> bool:
        """Among several tasks, whether the candidate is for this one."""
        return self.name in (candidate.stem, *candidate.parent.parts)

    def uses_torch(self) -> bool:
        return True

    def workloads(self) -> list[Workload]:
        raise NotImplementedError

    def load_reference(self, folder: Path) -> Function:
        """`folder` is an empty one for this process's files."""
        raise NotImplementedError

    def load_candidate(self, candidate: Path, folder: Path) -> Function:
        raise NotImplementedError

    def reference_code(self) -> set[tuple[str, str]]:
        """Once the candidate is loaded: the files and names of the functions that it may not call."""
        return set()

    def expect_outputs(self, layouts: list[Any]) -> None:
        """Tells the candidate's side what the next workload's outputs are like."""

    def inputs(self, workload: Workload) -> dict[str, Any]:
        """The arguments by name, in order."""
        raise NotImplementedError

    def own_problem(self, workload: Workload, inputs: Mapping[str, Any], outputs: Any, expected: Any) -> str | None:
        """What the task's own check says against the outputs, if anything."""
        raise NotImplementedError

    def untrained_parameters(self) -> list[Any]:
        """A description of the reference's parameters that are all 0 or all 1, and so hide how they are used."""
        return []

    def vary_parameters(self, parameters: list[Any]) -> None:
        """Gives those, in the reference or the candidate that this process has loaded, values that show."""

    def before_call(self) -> None:
        """Comes before every call of the reference and of the candidate, so that they draw the same random numbers."""
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(self.seed)


def load_module(path: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BadInput(f"{path} is not a Python file")

    sys.path.insert(0, str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def member(module: ModuleType, name: str, path: Path) -> Any:
    if not hasattr(module, name):
        raise BadInput(f"{path} has no `{name}`")
    return getattr(module, name)


def import_torch() -> tuple[Any, str]:
    """PyTorch, and the device that tasks run on."""
    if importlib.util.find_spec("torch") is None:
        raise BadInput(
            f"this task needs PyTorch, and {sys.executable} has none; set LATHE_PYTHON to a Python that has it"
        )
    torch = importlib.import_module("torch")
    return torch, "cuda" if torch.cuda.is_available() else "cpu"
