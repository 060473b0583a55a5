"""The process that serves one Python file of a case, or its data files, for the whole of a run, sweep or search."""

from __future__ import annotations

import json
import os
import socket
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from .. import _arrays
from . import channel, data_files, torch_headers
from .channel import Message, Refusal
from .functions import BufferReader, call_reference, describe_answer, reference_wants, value_arguments
from .reads import Reads
from .seeds import Generators
from .transfer import Transfer, duplicate

_CHANNEL_DESCRIPTOR = 3
_MODULE_NAME = "lathe_case"


class UserFile:
    """A user's file, which is executed once for each seed."""

    def __init__(self, path: str, seed: int, generators: Generators) -> None:
        self.seed = seed
        self._path = path
        self._generators = generators

        self._module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
        self._module.__file__ = os.path.abspath(path)
        sys.argv = [path]
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))

        generators.seed(seed)
        with open(path, "rb") as file:
            exec(compile(file.read(), self._module.__file__, "exec", dont_inherit=True), vars(self._module))
        self._random_state = generators.save()

    def function(self, name: str | None) -> Callable[..., Any]:
        """The named function, or the file's only one, ready to draw the random numbers that it drew before."""
        callables = {key: value for key, value in vars(self._module).items() if callable(value)}
        own = [key for key, value in callables.items() if getattr(value, "__module__", "") == _MODULE_NAME]
        public = [key for key in own if not key.startswith("_")]

        name = name or (public[0] if len(public) == 1 else "reference")
        if name not in callables:
            raise Refusal(f"it has no function '{name}'; name one as {self._path}:FUNCTION, of: {', '.join(public)}")

        self._generators.restore(self._random_state)
        function: Callable[..., Any] = callables[name]
        return function


class FileServer:
    def __init__(self) -> None:
        self._generators = Generators()
        self._reads = Reads()
        self._transfer = Transfer()
        self._file: UserFile | None = None
        self._needs_host: set[str | None] = set()  # the functions that have failed on a GPU's tensors
        # A search asks for the same values for every configuration. By what is asked for: the question, and its answer.
        self._latest: dict[str, tuple[str, Any]] = {}

    def _remembered(self, subject: str, question: str, make: Callable[[], Any]) -> Any:
        if subject not in self._latest or self._latest[subject][0] != question:
            self._latest[subject] = (question, make())
        return self._latest[subject][1]

    def _function(self, request: Message) -> Callable[..., Any]:
        if self._file is None or self._file.seed != request["seed"]:
            self._file = UserFile(request["file"], request["seed"], self._generators)
        return self._file.function(request["function"])

    def _value(self, request: Message) -> Message:
        function = self._function(request)
        arguments = value_arguments(function, request)

        def make() -> _arrays.Array:
            returned = function(**arguments)
            if returned is None:
                raise Refusal("it returns no array")

            # On the host, where the library can convert it; and a copy, which later calls cannot change.
            array = describe_answer("value", returned)
            layout = replace(array.layout, library="numpy", device=_arrays.HOST)
            memory = duplicate(array.memory, layout)
            return _arrays.Array(layout, memory, _arrays.view(memory, layout) if layout.dtype is not None else None)

        array = self._remembered(request["function"], repr((request["seed"], arguments)), make)
        return self._transfer.offer_answers({"value": array}, request["folder"])

    def _tensor_device(self, request: Message, wants: dict[str, bool]) -> int:
        """A reference that takes only tensors runs on the case's GPU."""
        takes_tensors = wants and all(wants.values())
        if not takes_tensors or request["device"] == _arrays.HOST or request["function"] in self._needs_host:
            return _arrays.HOST
        return request["device"] if __import__("torch").cuda.is_available() else _arrays.HOST

    def _wants(self, request: Message) -> Message:
        wants = reference_wants(self._function(request), request)
        reader = BufferReader(self._transfer, {}, "numpy", self._tensor_device(request, wants))

        # On the host even a tensor is widened, since PyTorch cannot compute with FP8 there.
        return {"forms": {name: reader.form(name) for name in wants}, "process": os.getpid()}

    def _reference(self, request: Message) -> Message:
        function = self._function(request)
        device = self._tensor_device(request, reference_wants(function, request))
        self._transfer.forget_answers()
        try:
            answers = call_reference(function, request, BufferReader(self._transfer, {}, "numpy", device))
        except (RuntimeError, TypeError):
            if device == _arrays.HOST:
                raise
            self._needs_host.add(request["function"])
            return {"again": True}
        return self._transfer.offer_answers(answers, request["folder"])

    def _data_file(self, request: Message) -> Message:
        subject = json.dumps([request["path"], request["array"], request["argument"]])
        changed_at = str(os.stat(request["path"]).st_ctime_ns)
        array, bits_of = self._remembered(subject, changed_at, lambda: data_files.read_array(request))

        path = os.path.join(request["folder"], "array.npy")
        np.save(path, np.ascontiguousarray(array), allow_pickle=False)
        return {"arrays": [{"name": "value", "path": path, "type": bits_of}]}

    def _decompress(self, request: Message) -> Message:
        path = os.path.join(request["folder"], "content")
        data_files.decompress(request, path)
        return {"arrays": [{"name": "value", "path": path}]}

    def serve(self, request: Message) -> Message:
        handlers = {
            "value": self._value,
            "wants": self._wants,
            "reference": self._reference,
            "fill": self._transfer.fill,
            "torch-headers": torch_headers.find,
            "data-file": self._data_file,
            "decompress": self._decompress,
        }
        runs_users_code = "file" in request

        self._reads.ignored_folder = os.path.abspath(request.get("folder", "/"))
        try:
            reply = handlers[request["ask"]](request)
        except Refusal as refusal:
            reply = {"error": str(refusal)}
        except SystemExit as ending:
            reply = {"error": f"it exited, with sys.exit({ending.code!r}), before it gave an answer"}
        except Exception as error:
            reply = {"error": _users_traceback(error) if runs_users_code else _reader_problem(error)}

        if runs_users_code:
            reply["reads"] = self._reads.paths()
        return reply


def _users_traceback(error: Exception) -> str:
    package = os.path.dirname(os.path.dirname(__file__))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(package)]
    lines = traceback.format_list(frames) + traceback.format_exception_only(type(error), error)
    return "it failed:\n" + "".join(lines)[-3000:].rstrip()


def _reader_problem(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{sys.executable} has no {error.name}; install it, or set LATHE_PYTHON to a Python that has it"
    return str(error)[:1000] or type(error).__name__


def main(_: list[str]) -> int:
    # The descriptor itself stays open to the very end, which is how the other side sees this process end.
    os.set_inheritable(_CHANNEL_DESCRIPTOR, False)
    peer = socket.socket(fileno=os.dup(_CHANNEL_DESCRIPTOR))
    os.register_at_fork(after_in_child=lambda: _leave_channel(peer))

    server = FileServer()
    while (request := channel.receive(peer)) is not None:
        channel.send(peer, server.serve(request))
    return 0


def _leave_channel(peer: socket.socket) -> None:
    if peer.fileno() >= 0:
        peer.close()
        os.close(_CHANNEL_DESCRIPTOR)
