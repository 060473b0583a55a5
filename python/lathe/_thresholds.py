"""The numbers that a reference compares floats with. No random input equals one, so the library is told of them."""

from __future__ import annotations

import contextlib
import math
import numbers
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import FLOAT_BYTES, Array
from ._calls import Call, Function
from ._serving.transfer import duplicate

# By the names of NumPy's and PyTorch's functions: the numbers that each tests for, beside those that it is given.
_JUMPS = {
    **dict.fromkeys(("greater", "greater_equal", "less", "less_equal", "equal", "not_equal"), ()),
    **dict.fromkeys(("gt", "ge", "lt", "le", "eq", "ne", "threshold"), ()),
    "hardshrink": (0.5,),
}
_JUMPS_OF_GRADIENTS = {
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max", "clip", "hardtanh"), ()),
    "hardsigmoid": (3,),
    "hardswish": (3,),
    "relu6": (6,),
    "softshrink": (0.5,),
}
_MOST_THRESHOLDS = 16


class _Notes:
    def __init__(self, with_gradients: bool) -> None:
        self._jumps = {**_JUMPS, **_JUMPS_OF_GRADIENTS} if with_gradients else _JUMPS
        self.numbers: dict[float, None] = {}  # in the order in which they were seen

    def see(self, function: Any, operands: Iterable[Any]) -> None:
        implied = self._jumps.get(getattr(function, "__name__", "").strip("_"))
        if implied is None or not any("float" in str(getattr(each, "dtype", "")) for each in operands):
            return

        given = [each for each in operands if isinstance(each, numbers.Real)]
        for number in map(float, given or implied):
            if 0 < abs(number) < np.inf:
                self.numbers[number] = None


def _watched_numpy_class(notes: _Notes) -> Any:
    def wrap(self: Any, array: Any, context: Any = None, *others: Any) -> Any:
        if context:
            notes.see(*context[:2])
        return np.ndarray.__array_wrap__(self, array, context, *others)

    return type("Watched", (np.ndarray,), {"__array_wrap__": wrap})


@contextlib.contextmanager
def _watching_torch(notes: _Notes) -> Iterator[None]:
    torch = sys.modules["torch"]

    def dispatch(_self: Any, function: Any, _types: Any, positional: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        notes.see(function, [each for each in (*positional, *keywords.values()) if not isinstance(each, bool)])
        return function(*positional, **keywords)

    with contextlib.ExitStack() as stack:
        # A compiled function would hide its operators, and be compiled anew for the mode.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(type("Watcher", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})())
        yield


def _is_short(number: float) -> bool:
    """The library refuses a threshold of more than 12 significant bits."""
    return math.ldexp(math.frexp(number)[0], 12).is_integer()


def find_thresholds(reference: Function, call: Call, arrays: Mapping[str, Array]) -> list[float]:
    """Calls the reference once, on copies."""
    libraries = {layout.library for layout in call.inputs.values() if layout.scalar in FLOAT_BYTES}
    if not libraries & {"numpy", "torch"}:
        return []

    notes = _Notes(any(layout.requires_grad for layout in call.inputs.values()))
    watched_class = _watched_numpy_class(notes)
    views = {}
    for name, layout in call.inputs.items():
        view = _arrays.view(duplicate(arrays[name].memory, layout), layout)
        views[name] = view.view(watched_class) if layout.library == "numpy" else view

    # It need not put up with being watched, and what it showed until then still counts.
    with contextlib.suppress(Exception), _watching_torch(notes) if "torch" in libraries else contextlib.nullcontext():
        call.apply(reference, views)()
    _arrays.wait(call.device)

    # A test may be of a magnitude.
    found = [number for number in notes.numbers if _is_short(number)][:_MOST_THRESHOLDS]
    return found + [-number for number in found]
