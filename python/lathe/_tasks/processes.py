"""Starts the processes of a judgement so that none outlives the command."""

from __future__ import annotations

import fcntl
import os
import signal
import sys

from .._paths import PREFIX


def module_command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-B", str(PREFIX / "share/lathe/python/run_lathe.py"), module, *arguments]


def end_group_with(pipe: int) -> None:
    """Has Linux kill this process's group once the pipe's other end closes, however busy or stuck its members are."""
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
