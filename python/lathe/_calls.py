"""How callables are called: which of their arguments are arrays, which of those they write, and what they return."""

from __future__ import annotations

import contextlib
import inspect
import numbers
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _arrays, _trees
from ._arrays import HOST, Array, Layout, Memory
from ._errors import BadInput
from ._serving.transfer import copy, duplicate

Function = Callable[..., Any]

_PADDING_BYTES = 64 << 10


class Placeholder:
    """Stands for an array among the arguments."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass
class Call:
    """The arguments without their arrays' contents, so that another process can make the same call."""

    arguments: dict[str, Any]  # trees, by name
    positional_count: int  # the first ones go by position
    inputs: dict[str, Layout]
    roles: dict[str, str] = field(default_factory=dict)  # of the inputs that are written: in-out or scratch
    outputs: dict[str, Layout] = field(default_factory=dict)  # what is returned, by the names that name_outputs gives
    device: int = HOST

    def apply(self, function: Function, arrays: Mapping[str, Any], extra: Mapping[str, Any] = {}) -> Callable[[], Any]:
        """The call, with all of its preparation done."""

        def fill(_: str, leaf: Any) -> Any:
            return arrays[leaf.name] if isinstance(leaf, Placeholder) else leaf

        named = [(name, _trees.map_leaves(tree, fill, name)) for name, tree in self.arguments.items()]
        positional = [tree for _, tree in named[: self.positional_count]]
        keywords = {**dict(named[self.positional_count :]), **extra}
        return lambda: function(*positional, **keywords)

    def name_outputs(self, returned: Any) -> dict[str, Any]:
        """The returned arrays and numbers. One value has the same name alone as in a tuple."""
        if isinstance(returned, list) and returned and all(isinstance(item, numbers.Number) for item in returned):
            returned = np.array(returned)
        found = [(name, leaf) for name, leaf in _trees.leaves(returned, "output") if _has_values(leaf)]
        if len(found) == 1:
            found = [("output", found[0][1])]

        named: dict[str, Any] = {}
        for name, leaf in found:
            named[unused_name(name, [*self.arguments, *self.inputs, *named])] = leaf
        return named


def _has_values(leaf: Any) -> bool:
    return _arrays.is_array(leaf) or isinstance(leaf, numbers.Number) or hasattr(leaf, "__array__")


def unused_name(wish: str, taken: Collection[str]) -> str:
    name = re.sub(r"\W", "_", wish, flags=re.ASCII)
    while name in taken:
        name += "_"
    return name


def display_name(function: Any) -> str:
    function = getattr(function, "func", function)  # of functools.partial
    return str(getattr(function, "__name__", type(function).__name__))


def parameter_names(function: Any, count: int) -> list[str]:
    """What the function calls its first parameters."""
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):
        parameters = []

    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [names[index] if index < len(names) else f"input_{index}" for index in range(count)]


def name_inputs(inputs: Any, function: Any) -> tuple[dict[str, Any], int]:
    """A tuple's items by the names of the function's parameters, or a dict as it is; and how many go by position."""
    if isinstance(inputs, Mapping):
        return dict(inputs), 0
    if _arrays.is_array(inputs):
        inputs = (inputs,)
    if not isinstance(inputs, (tuple, list)):
        raise BadInput(f"inputs: expected a tuple of arguments or a dict of keywords, not {type(inputs).__name__}")
    return dict(zip(parameter_names(function, len(inputs)), inputs)), len(inputs)


def take_arrays(arguments: dict[str, Any], positional_count: int) -> tuple[Call, dict[str, Array]]:
    arrays: dict[str, Array] = {}

    def take(name: str, leaf: Any) -> Any:
        if not _arrays.is_array(leaf):
            return leaf

        array = _arrays.describe(leaf, name)
        for earlier_name, earlier in arrays.items():
            if (earlier.address, earlier.layout) == (array.address, array.layout):
                return Placeholder(earlier_name)  # one array, given twice

        name = unused_name(name, arrays)
        arrays[name] = array
        return Placeholder(name)

    trees = {name: _trees.map_leaves(tree, take, name) for name, tree in arguments.items()}
    layouts = {name: array.layout for name, array in arrays.items()}
    return Call(trees, positional_count, layouts, device=_arrays.common_device(arrays)), arrays


@dataclass
class Rehearsal:
    """What a callable did with copies of the inputs."""

    written: set[str]
    returned_inputs: set[str]
    outputs: dict[str, Layout]
    uncompared: dict[str, str]  # the types of what else it returned, by name


def rehearse(function: Function, call: Call, arrays: Mapping[str, Array], extra: Mapping[str, Any] = {}) -> Rehearsal:
    rehearsal = _rehearse(function, call, arrays, extra, disturbs=False)

    # It may have written what was there already, as when the user has called it before.
    if not rehearsal.outputs and not rehearsal.written:
        return _rehearse(function, call, arrays, extra, disturbs=True)
    if rehearsal.returned_inputs - rehearsal.written:
        with contextlib.suppress(Exception):  # it need not accept the disturbed values
            rehearsal.written |= _rehearse(function, call, arrays, extra, disturbs=True).written
    return rehearsal


def _rehearse(
    function: Function, call: Call, arrays: Mapping[str, Array], extra: Mapping[str, Any], disturbs: bool
) -> Rehearsal:
    before = {name: array.memory for name, array in arrays.items()}
    if disturbs:
        before = {name: _disturbed(array, index) for index, (name, array) in enumerate(arrays.items())}
    copies = {name: _padded_copy(before[name], layout) for name, layout in call.inputs.items()}
    views = {name: _arrays.view(copies[name], layout) for name, layout in call.inputs.items()}

    returned = call.apply(function, views, extra)()
    outputs = {
        name: _arrays.describe(value, f"what {display_name(function)} returns")
        for name, value in call.name_outputs(returned).items()
    }
    _arrays.wait(call.device)

    written = set()
    for name, layout in call.inputs.items():
        was_counted = layout.library == "torch" and views[name]._version > 0
        if was_counted or not _arrays.has_same_bytes(layout, copies[name], before[name]):
            written.add(name)

    returned_addresses = {output.memory.address for output in outputs.values()}
    returned_inputs = {name for name, memory in copies.items() if memory.address in returned_addresses}
    layouts = {name: output.layout.dense() for name, output in outputs.items()}
    uncompared = {
        name: type(leaf).__name__
        for name, leaf in _trees.leaves(returned, "output")
        if outputs and leaf is not None and not _has_values(leaf)
    }
    return Rehearsal(written, returned_inputs, layouts, uncompared)


def _padded_copy(source: Memory, layout: Layout) -> Memory:
    """With room around it, since a candidate that has not been checked yet may write past an end."""
    whole = _arrays.LIBRARIES[layout.library].allocate(source.size + 2 * _PADDING_BYTES, layout.device)
    memory = Memory(whole.address + _PADDING_BYTES, source.size, layout.device, whole)
    copy(memory, source)
    return memory


def _disturbed(array: Array, index: int) -> Memory:
    """A copy whose floats all have one value. Integers may be indices, and stay."""
    layout = array.layout
    if layout.scalar not in _arrays.FLOAT_BYTES:
        return array.memory
    return duplicate(_arrays.describe(np.full(layout.span_bytes, 0x3B + index % 4, np.uint8)).memory, layout)
