"""Float inputs that hold a single value, such as weights of all ones. They have no range for the library to draw from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Array, Layout, Memory
from ._calls import Call
from ._serving.transfer import copy

_SAMPLE_BYTES = 4096


def _first_bytes(memory: Memory, size: int) -> Any:
    content = np.empty(size, np.uint8)
    copy(_arrays.describe(content).memory, Memory(memory.address, size, memory.device, memory))
    return content


def _single_value(array: Array) -> float | None:
    layout = array.layout
    if layout.type_name not in ("bfloat16", "float16", "float32", "float64") or not layout.span_bytes:
        return None

    # Most arrays show two values at once, and are never copied whole.
    memory = array.contiguous().memory
    for size in (min(_SAMPLE_BYTES, memory.size), memory.size):
        bits = _first_bytes(memory, size).view(f"u{layout.item_bytes}")
        if (bits != bits[0]).any():
            return None

    if layout.type_name == "bfloat16":
        return float((bits[:1].astype(np.uint32) << 16).view(np.float32)[0])
    return float(bits[:1].view(layout.type_name)[0])


def find_constants(call: Call, arrays: Mapping[str, Array]) -> dict[str, float]:
    """The values of the inputs that are constant and only read. A huge value is a mask's, and stays."""
    values = {name: _single_value(array) for name, array in arrays.items() if name not in call.roles}
    return {name: value for name, value in values.items() if value is not None and abs(value) < 1e4}


def values_near(value: float, layout: Layout, keeps_whole: bool) -> str:
    """A case's value for a buffer of other numbers. With `keeps_whole`, a mask or a label is still one."""
    shape = f"[{','.join(map(str, layout.buffer_shape))}]"
    if not keeps_whole or not value.is_integer():
        reach = abs(value) / 4 or 0.25
        return f"random:{shape}:{value - reach!r}:{value + reach!r}"

    neighbor = int(value - 1 if value > 0 else value + 1)
    if math.prod(layout.buffer_shape) < 8:  # so few random choices could all be the value itself
        return f"fill:{shape}:{neighbor}"
    low = min(int(value), neighbor)
    return f"integers:{shape}:{low}:{low + 2}"
