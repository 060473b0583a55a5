"""Serves this interpreter's arrays and callables to the C library, at a socket that a case names like a Python file."""

from __future__ import annotations

import os
import selectors
import shutil
import socket
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, Protocol

from .._arrays import Array
from .._errors import BadInput
from . import channel
from .channel import Message, Refusal
from .transfer import Transfer


class Served(Protocol):
    """Answers each request in the method that has its name: wants, reference, signature, launch or outputs."""


class GivenArray:
    def __init__(self, transfer: Transfer, array: Array, token: str) -> None:
        self._transfer = transfer
        self._array = array
        self._token = token

    def value(self, request: Message) -> Message:
        offer = self._transfer.offer("value", self._array, request["folder"], self._token)
        return {"arrays": [offer], "keeps_type": True}


class Server:
    """Requests are served on the thread that waits, so callables see its stream and modes, and Ctrl-C reaches them."""

    def __init__(self, keeper: Any = None) -> None:
        self.transfer = Transfer(keeper)
        self.exceptions: dict[str, Exception] = {}  # the latest of each served object
        self._objects: dict[str, Served] = {}
        self._folder = tempfile.mkdtemp(prefix="lathe-python-")
        self.path = os.path.join(self._folder, "python.py")

        # A socket's own path may have only 107 bytes.
        listener = socket.socket(socket.AF_UNIX)
        folder = os.open(self._folder, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{folder}/python.py")
        os.close(folder)
        listener.listen()

        self._listener = listener
        self._selector = selectors.DefaultSelector()
        self._selector.register(listener, selectors.EVENT_READ)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for key in list((self._selector.get_map() or {}).values()):
            if isinstance(key.fileobj, socket.socket):
                key.fileobj.close()
        self._selector.close()
        self._objects.clear()
        shutil.rmtree(self._folder, ignore_errors=True)

    def add(self, name: str, served: Served, replaces: bool = False) -> str:
        """Returns what a case calls the object."""
        name = "".join(letter if letter.isalnum() else "_" for letter in name).strip("_") or "callable"
        while name in self._objects and not replaces:
            name += "_"
        self._objects[name] = served
        return f"{self.path}:{name}"

    def add_array(self, name: str, array: Array) -> str:
        return self.add(name, GivenArray(self.transfer, array, f"given-{len(self._objects)}"))

    def exception_of(self, text: str) -> Exception | None:
        return self.exceptions.get(text.removeprefix(f"{self.path}:"))

    def serve_until_readable(self, descriptor: int) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ)
        try:
            while True:
                ready = [key.fileobj for key, _ in self._selector.select()]
                for peer in ready:
                    if isinstance(peer, socket.socket):
                        self._attend(peer)
                if descriptor in ready:
                    return
        finally:
            self._selector.unregister(descriptor)

    def _attend(self, peer: socket.socket) -> None:
        if peer is self._listener:
            self._selector.register(peer.accept()[0], selectors.EVENT_READ)
            return

        request = channel.receive(peer)
        try:
            if request is not None:
                channel.send(peer, self._answer(request))
                return
        except BrokenPipeError:
            pass  # a worker was ended while it waited

        self._selector.unregister(peer)
        peer.close()
        self.transfer.forget_mappings()

    def _answer(self, request: Message) -> Message:
        name = request.get("function") or ""
        try:
            served = self.transfer if request["ask"] == "fill" else self._objects[name]
            handler: Callable[[Message], Message] = getattr(served, request["ask"])
            return {**handler(request), "process": os.getpid()}
        except (Refusal, BadInput) as refusal:
            return {"error": str(refusal)}
        except Exception as error:
            self.exceptions[name] = error
            return {"error": f"it raised {''.join(traceback.format_exception_only(type(error), error)).strip()[:3000]}"}
