"""Captures this process's own launches as cases, with what PyTorch and CuPy know of the tensors."""

from __future__ import annotations

import ctypes
import functools
import gc
import json
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from . import _arrays
from ._arrays import HOST, Array
from ._errors import BadInput
from ._paths import PREFIX

_Describer = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint64)


@functools.cache
def _hooks() -> Any:
    hooks = ctypes.CDLL(str(PREFIX / "lib" / "liblathe_capture.so"))
    for name in ("begin", "end"):
        getattr(hooks, f"lathe_capture_{name}").restype = ctypes.c_char_p
    return hooks


def _raise_if(problem: bytes | None) -> None:
    if problem is not None:
        raise BadInput(problem.decode(errors="replace"))


def _device_arrays(values: Iterable[Any]) -> Iterator[Array]:
    classes = tuple(
        getattr(sys.modules[name], kind)
        for name, kind in (("torch", "Tensor"), ("cupy", "ndarray"))
        if name in sys.modules
    )
    for value in values:
        if not issubclass(type(value), classes):  # isinstance would wake lazy proxies
            continue
        try:
            # Describing such a view would launch a kernel, in the middle of a launch.
            if not any(getattr(value, flag, bool)() for flag in ("is_conj", "is_neg")):
                array = _arrays.describe(value)
                if array.layout.device != HOST:
                    yield array
        except (BadInput, RuntimeError):
            continue  # such as a compiler's stand-in for a tensor


def _values_on_stack(frame: FrameType | None) -> Iterator[Any]:
    """From the innermost call outward, so the very view that a launch was given comes first."""
    while frame is not None:
        if frame.f_code.co_filename != __file__:
            for value in list(frame.f_locals.values()):
                if type(value) is dict:
                    yield from list(value.values())
                else:
                    yield from value if type(value) in (tuple, list) and len(value) < 100 else (value,)
        frame = frame.f_back


def _requested_bytes(address: int) -> int | None:
    """An operator's output has no Python object during its launch, but PyTorch's allocator knows its size."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return None
    blocks = (block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"])
    return next(
        (
            block["requested_size"]
            for block in blocks
            if block.get("address") == address and block["state"] == "active_allocated"
        ),
        None,
    )


def describe_tensor(address: int) -> dict[str, Any] | None:
    found = next((each for each in _device_arrays(_values_on_stack(sys._getframe())) if each.address == address), None)
    if found is None:
        alike = (each for each in _device_arrays(gc.get_objects()) if each.address == address)
        found = max(alike, key=lambda each: each.memory.size, default=None)
    if found is None or found.layout.first_item:
        size = _requested_bytes(address)
        return {"bytes": size} if size else None

    layout = found.layout
    is_dense = layout.is_contiguous and layout.buffer_shape == layout.shape
    return {
        "bytes": layout.span_bytes,
        "type": layout.scalar,
        "shape": layout.shape,
        "strides": layout.strides,
        "dense": is_dense,
    }


class capture:
    """Saves launches that happen inside the `with` block as cases, as `lathe capture` does.

    `kernels` are patterns such as "rms*". `launch` picks among each kernel's launches, as in "all" or "1,5-8". With `step`,
    all that is launched makes one case. Afterwards `cases` has the folders.
    """

    def __init__(
        self,
        kernels: str | Sequence[str] = "*",
        *,
        into: str | os.PathLike[str],
        launch: int | str | None = None,
        step: bool = False,
        max_bytes: int | None = None,
    ) -> None:
        if not isinstance(kernels, (str, list, tuple)):
            raise BadInput(f"kernels: expected a pattern or a list of them, not {type(kernels).__name__}")

        self._request = {
            "kernels": [kernels] if isinstance(kernels, str) else list(kernels),
            "into": os.fspath(into),
            "launch": None if launch is None else str(launch),
            "step": step,
            "max_bytes": max_bytes,
        }
        self._describer = _Describer(self._describe)
        self._description = ctypes.create_string_buffer(0)
        self.cases: list[Path] = []

    def _describe(self, address: int) -> int | None:
        description = describe_tensor(address)
        self._description = ctypes.create_string_buffer(json.dumps(description).encode())
        return ctypes.addressof(self._description) if description else None

    def __enter__(self) -> capture:
        _raise_if(_hooks().lathe_capture_begin(json.dumps(self._request).encode(), self._describer))
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        text = ctypes.c_char_p()
        _raise_if(_hooks().lathe_capture_end(ctypes.byref(text)))
        outcome = json.loads(text.value or b"")

        self.cases = [Path(path) for path in outcome["cases"]]
        for message in outcome["warnings"]:
            warnings.warn(message, stacklevel=2)
        if outcome["failures"] and raised is None:
            raise BadInput("\n".join(outcome["failures"]))
