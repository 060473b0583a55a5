"""The C library; src/api/python/binding.h describes these calls."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from typing import Any

from ._errors import BY_STATUS, LaunchFailed
from ._paths import LIBRARY

HOST = -1  # in place of a CUDA device's number

if not LIBRARY.exists():
    raise ImportError(f"{LIBRARY} is missing; install Lathe with pip, or import it from build/share/lathe/python")
_library = ctypes.CDLL(str(LIBRARY))
_library_holding_gil = ctypes.PyDLL(str(LIBRARY))


def _function(name: str, result: Any, *parameters: Any, holds_gil: bool = False) -> Any:
    function = getattr(_library_holding_gil if holds_gil else _library, f"lathe_py_{name}")
    function.restype = result
    function.argtypes = parameters
    return function


_call = _function("call", ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
_free = _function("free", None, ctypes.c_void_p)
_copy = _function("copy", ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
_poison = _function("poison", ctypes.c_char_p, ctypes.c_int, ctypes.c_uint64, ctypes.c_size_t)
_timer_start = _function("timer_start", ctypes.c_char_p, ctypes.c_int, ctypes.c_bool, holds_gil=True)
_timer_stop = _function(
    "timer_stop", ctypes.c_char_p, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, holds_gil=True
)

# Without declared parameters ctypes passes a bytes object as a pointer at once, which is the fastest call it has.
launch = _library_holding_gil.lathe_py_launch
launch.restype = ctypes.c_char_p
launch_and_wait = _library.lathe_py_launch
launch_and_wait.restype = ctypes.c_char_p

Copy = tuple[int, int, int]  # to, from, and the size in bytes


class _Measurement(ctypes.Structure):
    _fields_ = (("elapsed_ns", ctypes.c_double), ("method", ctypes.c_char_p))


def call(verb: str, **request: Any) -> Any:
    text = _call(verb.encode(), json.dumps(request, ensure_ascii=False).encode(errors="replace"))
    if not text:
        raise MemoryError
    try:
        reply = json.loads(ctypes.string_at(text))
    finally:
        _free(text)

    if "error" in reply:
        raise BY_STATUS[reply["status"]](reply["error"])
    return reply["value"]


def raise_if(problem: bytes | None) -> None:
    if problem is not None:
        raise LaunchFailed(problem.decode(errors="replace"))


def _as_words(copies: Sequence[Copy]) -> Any:
    return (ctypes.c_uint64 * (3 * len(copies)))(*(word for one in copies for word in one))


def copy(device: int, copies: Sequence[Copy]) -> None:
    """Waits for all of the device's work, copies, and waits again. Either side of a copy may be on the host."""
    raise_if(_copy(device, _as_words(copies), len(copies)))


def poison(device: int, address: int, size: int) -> None:
    raise_if(_poison(device, address, size))


def start_timer(device: int, gate: bool) -> None:
    raise_if(_timer_start(device, gate))


def stop_timer(device: int, copies: Sequence[Copy] = ()) -> tuple[float, str]:
    """The span of the work in nanoseconds, and the method. No Python thread can run between that and the copies."""
    measurement = _Measurement()
    raise_if(_timer_stop(device, _as_words(copies), len(copies), ctypes.byref(measurement)))
    return measurement.elapsed_ns, measurement.method.decode()


__version__: str = call("version")
