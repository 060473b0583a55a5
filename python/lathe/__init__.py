"""Lathe: check, time and tune GPU kernels and Python callables, on live arrays. See docs/python.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._arrays import strided
    from ._capturing import capture
    from ._errors import BadInput, CheckFailed, CompileFailed, Error, LaunchFailed
    from ._explaining import Explanation, explain
    from ._kernel import Kernel, kernel
    from ._results import Comparison, Finding, Ratio, Result, Timing
    from ._running import check, compare, run
    from ._tuning import Tuning, tune

__all__ = [
    "BadInput",
    "CheckFailed",
    "Comparison",
    "CompileFailed",
    "Error",
    "Explanation",
    "Finding",
    "Kernel",
    "LaunchFailed",
    "Ratio",
    "Result",
    "Timing",
    "Tuning",
    "capture",
    "check",
    "compare",
    "explain",
    "kernel",
    "run",
    "strided",
    "tune",
]

# Each is imported when one of its names is first used, so that importing the package costs next to nothing.
_MODULES = {
    "_arrays": ("strided",),
    "_capturing": ("capture",),
    "_errors": ("BadInput", "CheckFailed", "CompileFailed", "Error", "LaunchFailed"),
    "_explaining": ("Explanation", "explain"),
    "_kernel": ("Kernel", "kernel"),
    "_library": ("__version__",),
    "_results": ("Comparison", "Finding", "Ratio", "Result", "Timing"),
    "_running": ("check", "compare", "run"),
    "_tuning": ("Tuning", "tune"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'lathe' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
