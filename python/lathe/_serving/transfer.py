"""Moves arrays between this interpreter and the C library, which may be in another process; see python_transfer.h."""

from __future__ import annotations

import mmap
import os
import weakref
from typing import Any

import numpy as np

from .. import _arrays
from .._arrays import HOST, Array, Layout, Memory
from .channel import Message


def copy(to: Memory, source: Memory) -> None:
    if not source.size:
        return
    if to.device == HOST and source.device == HOST:
        np.asarray(to)[:] = np.asarray(source)
        return

    from .. import _library  # a reference in NumPy needs no library

    _library.copy(max(to.device, source.device), [(to.address, source.address, source.size)])


def duplicate(source: Memory, layout: Layout) -> Memory:
    """A copy that belongs to the layout's library, on the layout's device."""
    memory = _arrays.allocate(layout)
    copy(memory, source)
    return memory


def read_bytes(memory: Memory, size: int) -> Any:
    """The first bytes, as a NumPy array."""
    content = np.empty(size, np.uint8)
    copy(_arrays.describe(content).memory, Memory(memory.address, size, memory.device, memory))
    return content


class _Mapping:
    """Another process's allocation on a CUDA device."""

    def __init__(self, device: int, handle: str) -> None:
        from .. import _library

        self.address: int = _library.call("map", device=device, handle=handle)
        weakref.finalize(self, _library.call, "unmap", device=device, address=self.address).atexit = False


class _Hold:
    """Lives as long as any array over one of the library's allocations in this process."""

    def __init__(self, keeper: Any) -> None:
        self.keeper = keeper


class Transfer:
    def __init__(self, keeper: Any = None) -> None:
        self._keeper = keeper  # what keeps the library's memory in this process allocated
        self._holds: weakref.WeakValueDictionary[int, _Hold] = weakref.WeakValueDictionary()
        self._offered: dict[str, Memory] = {}
        self._mappings: dict[str, _Mapping] = {}

    def borrow(self, loan: Message, lasts: bool = False) -> Memory:
        """Memory that the library lends for one request. With `lasts`, the next requests will lend it again."""
        size = loan["bytes"]
        if not size:
            return Memory(0, 0, loan["device"], None)

        if "path" in loan:
            with open(loan["path"], "r+b") as file:
                mapped = np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)
            return Memory(mapped.ctypes.data + loan["offset"], size, HOST, mapped)

        if "handle" not in loan:
            hold = self._holds.setdefault(loan["address"], _Hold(self._keeper))
            return Memory(loan["address"], size, loan["device"], hold)

        mapping = self._mappings.get(loan["handle"]) or _Mapping(loan["device"], loan["handle"])
        if lasts:
            self._mappings[loan["handle"]] = mapping
        return Memory(mapping.address + loan["offset"], size, loan["device"], mapping)

    def is_still_held(self, loan: Message) -> bool:
        return loan.get("address", 0) in self._holds

    def release(self) -> None:
        self._keeper = None
        self._offered.clear()
        self._mappings.clear()

    def forget_mappings(self) -> None:
        self._mappings.clear()

    def receive(self, buffer: Message, layout: Layout) -> Any:
        """A buffer of a request as an array that is the interpreter's own."""
        if "loan" in buffer:
            return _arrays.view(duplicate(self.borrow(buffer["loan"]), layout), layout)

        memory = _arrays.describe(np.load(buffer["path"])).memory
        return _arrays.view(memory if layout.device == HOST else duplicate(memory, layout), layout)

    def offer(self, name: str, array: Array, folder: str, token: str) -> Message:
        """Describes the array's span. One on a device stays there, under the token, until the library asks for it."""
        layout = array.layout
        if layout.device != HOST:
            self._offered[token] = array.memory
            return {"name": name, "type": layout.scalar, "shape": layout.buffer_shape, "token": token}

        path = os.path.join(folder, f"{token}.npy")
        if layout.dtype is not None and layout.dtype.names and layout.is_contiguous:
            np.save(path, np.atleast_1d(array.native))
            return {"name": name, "path": path}

        is_bits = layout.scalar in _arrays.NOT_IN_NUMPY
        stored = f"u{8 * _arrays.scalar_bytes(layout.scalar)}" if is_bits else layout.scalar
        np.save(path, _arrays.view(array.memory, Layout.of_scalars("numpy", stored, layout.buffer_shape, HOST)))
        return {"name": name, "path": path, "type": layout.scalar if is_bits else None}

    def offer_answers(self, answers: dict[str, Array], folder: str) -> Message:
        offers = [self.offer(name, array, folder, f"answer-{i}") for i, (name, array) in enumerate(answers.items())]
        return {"arrays": offers}

    def forget_answers(self) -> None:
        self._offered = {token: memory for token, memory in self._offered.items() if not token.startswith("answer-")}

    def fill(self, request: Message) -> Message:
        copy(self.borrow(request["loan"]), self._offered[request["token"]])
        return {}
