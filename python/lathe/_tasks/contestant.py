"""The process in which a candidate's code runs, and the judge's handle on it. It is not a sandbox."""

from __future__ import annotations

import importlib.util
import pickle
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _callables, _library, _trees
from .._callables import Candidate, Wrong
from .._calls import Function
from .._errors import BY_STATUS, BadInput, CompileFailed, LaunchFailed
from .._serving import channel
from .._serving.server import Server
from .finding import open_task
from .processes import module_command
from .task import Task


class Contestant:
    """Commands go to it pickled. Its replies are JSON, since they come from code that is being judged."""

    def __init__(self, task: Task, candidate: Path, folder: Path) -> None:
        self._socket, theirs = socket.socketpair()
        argv = module_command("lathe._tasks.contestant", str(theirs.fileno()))
        self._process = subprocess.Popen(argv, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        theirs.close()
        self._send("load", task.path, dict(task.options), candidate, folder)

    def _send(self, *command: Any) -> None:
        channel.send(self._socket, {"command": pickle.dumps(command).hex()})

    def reply(self) -> Any:
        """To the latest command; at first, to that of loading the candidate."""
        reply = channel.receive(self._socket)
        if reply is None:
            raise LaunchFailed(self.ending() or "the candidate's process hung up")
        if "error" in reply:
            raise BY_STATUS.get(reply["status"], LaunchFailed)(reply["error"])
        return reply["value"]

    def ask(self, *command: Any) -> Any:
        try:
            self._send(*command)
        except BrokenPipeError:
            raise LaunchFailed(self.ending() or "the candidate's process hung up") from None
        return self.reply()

    def ending(self) -> str | None:
        """How the process has ended, if it has."""
        try:
            code = self._process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            return None
        if code < 0:
            return f"the candidate's process was ended by {signal.Signals(-code).name}"
        return f"the candidate's process exited with code {code}"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Instruments:
    """The clocks and comparisons of this process. Lathe uses none but its own, but a patch shows what is meant."""

    def __init__(self) -> None:
        places: list[tuple[Any, str]] = [
            (time, name) for name in ("time", "perf_counter", "perf_counter_ns", "monotonic")
        ]
        for owner in (_library, _callables, Candidate, channel):
            places += [(owner, name) for name, value in vars(owner).items() if callable(value)]

        torch = sys.modules.get("torch")
        if torch:
            places += [(torch, "allclose"), (torch, "isclose"), (torch.cuda, "synchronize"), (torch.cuda, "Event")]
            places += [(torch.cuda.Event, "elapsed_time"), (torch.cuda.Event, "record")]
        self._originals = [(owner, name, getattr(owner, name)) for owner, name in places]

    def check(self) -> None:
        for owner, name, original in self._originals:
            if getattr(owner, name, None) is not original:
                raise Wrong("tampering", None, f"it has replaced {owner.__name__}.{name}")


def _load(task: Task, candidate: Path, folder: Path) -> Any:
    try:
        return task.load_candidate(candidate, folder)
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            each
            for each in traceback.extract_tb(error.__traceback__)
            if each.filename.startswith((str(folder), str(candidate.resolve())))
        ]
        lines = traceback.format_list(frames) + traceback.format_exception_only(type(error), error)
        raise CompileFailed(f"{candidate} does not load:\n{''.join(lines)[-4000:].rstrip()}") from None


def _with_plain_outputs(function: Function) -> Function:
    """The benchmarks allow no subclass of a tensor, which could put off its work until it is compared."""

    def refuse_subclass(name: str, leaf: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and isinstance(leaf, torch.Tensor) and type(leaf) not in (torch.Tensor, torch.nn.Parameter):
            raise Wrong("untimed-work", None, f"'{name}' is a {type(leaf).__name__}, and not a plain tensor")
        return leaf

    return lambda *inputs: _trees.map_leaves(function(*inputs), refuse_subclass, "output")


class Commands:
    def __init__(self, server: Server) -> None:
        self._server = server

    def load(self, path: Path, options: Mapping[str, Any], candidate: Path, folder: Path) -> None:
        self._task = open_task(path, options)
        if self._task.uses_torch() and importlib.util.find_spec("torch"):
            importlib.import_module("torch")
        self._instruments = Instruments()
        self._function = _with_plain_outputs(_load(self._task, candidate, folder))

    def serve(self, call: Any) -> str:
        """Returns what a case calls the candidate."""
        self._task.expect_outputs(list(call.outputs.values()))
        self._served = Candidate(
            self._function, call, self._server.transfer, forbidden=self._task.reference_code(), prepare=self._prepare
        )
        return self._server.add("candidate", self._served, replaces=True)

    def returned_scalars(self) -> dict[str, str]:
        return self._served.returned_scalars

    def vary_parameters(self, parameters: list[Any]) -> None:
        self._task.vary_parameters(parameters)

    def _prepare(self) -> None:
        self._instruments.check()
        self._task.before_call()


def main(arguments: list[str]) -> int:
    judge = socket.socket(fileno=int(arguments[0]))
    judge.set_inheritable(False)
    with Server() as server:
        commands = Commands(server)
        while True:
            server.serve_until_readable(judge.fileno())
            message = channel.receive(judge)
            if message is None:
                return 0

            name, *values = pickle.loads(bytes.fromhex(message["command"]))
            try:
                channel.send(judge, {"value": getattr(commands, name)(*values)})
            except (BadInput, CompileFailed) as error:
                channel.send(judge, {"status": error.status, "error": str(error)})
