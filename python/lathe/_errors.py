"""Lathe's exceptions: one for each exit code of the command."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Result


class Error(Exception):
    """`result` is the result that failed, where there is one."""

    status: str

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class CheckFailed(Error, AssertionError):
    """The candidate ran, and is wrong."""

    status = "check-failed"


class BadInput(Error, ValueError):
    """An argument or a file is not usable, or there is no usable device."""

    status = "bad-input"


class CompileFailed(Error):
    """The source does not compile."""

    status = "compile-failed"


class LaunchFailed(Error):
    """A launch was refused, faulted or timed out, or a callable raised an exception."""

    status = "launch-failed"


BY_STATUS: dict[str, type[Error]] = {each.status: each for each in (CheckFailed, BadInput, CompileFailed, LaunchFailed)}

for _exception in (Error, *BY_STATUS.values()):
    _exception.__module__ = "lathe"  # for tracebacks
