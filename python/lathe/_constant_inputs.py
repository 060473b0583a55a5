"""Inputs that hold a single value, such as weights or a mask of all ones. The library has nothing to draw from."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ._arrays import Array, Layout
from ._calls import Call
from ._serving.transfer import read_bytes

_SAMPLE_BYTES = 4096
_FLOAT_TYPES = ("bfloat16", "float16", "float32", "float64")
_WHOLE_TYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def _single_value(array: Array) -> float | None:
    layout = array.layout
    if layout.type_name not in _FLOAT_TYPES + _WHOLE_TYPES or not layout.span_bytes:
        return None

    # Most arrays show two values at once, and are never copied whole.
    memory = array.contiguous().memory
    for size in (min(_SAMPLE_BYTES, memory.size), memory.size):
        bits = read_bytes(memory, size).view(f"u{layout.item_bytes}")
        if (bits != bits[0]).any():
            return None

    if layout.type_name == "bfloat16":
        return float((bits[:1].astype(np.uint32) << 16).view(np.float32)[0])
    return float(bits[:1].view(layout.type_name)[0])


def _may_move(value: float, layout: Layout, call: Call) -> bool:
    """A huge float is a mask's. An integer that is one less is still a valid length or index, but zero has no such
    neighbour, and sizes that add up to an extent must keep doing so."""
    if layout.type_name in _FLOAT_TYPES:
        return abs(value) < 1e4

    count = math.prod(layout.shape)
    if layout.type_name == "bool" or (value == 1 and count > 1):
        return True
    extents = {extent for each in (*call.inputs.values(), *call.outputs.values()) for extent in each.shape}
    return count > 1 and 0 < value < 2**31 and value * count not in extents


def find_constants(call: Call, arrays: Mapping[str, Array]) -> dict[str, float]:
    """The values of the inputs that are constant. Those that are written count too, such as a state that starts at zero."""
    values = {name: _single_value(array) for name, array in arrays.items() if call.roles.get(name) != "scratch"}
    constants = {name: value for name, value in values.items() if value is not None}
    return {name: value for name, value in constants.items() if _may_move(value, arrays[name].layout, call)}


def values_near(value: float, layout: Layout, keeps_whole: bool) -> str:
    """A case's value for a buffer of other numbers. With `keeps_whole`, a mask or a label is still one."""
    shape = f"[{','.join(map(str, layout.buffer_shape))}]"
    if layout.type_name in _FLOAT_TYPES and not (keeps_whole and value.is_integer()):
        reach = abs(value) / 4 or 0.25
        return f"random:{shape}:{value - reach!r}:{value + reach!r}"

    neighbor = int(value - 1 if value > 0 else value + 1)
    if math.prod(layout.buffer_shape) < 8:  # so few random choices could all be the value itself
        return f"fill:{shape}:{neighbor}"
    low = min(int(value), neighbor)
    return f"integers:{shape}:{low}:{low + 2}"
