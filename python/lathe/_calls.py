"""How callables are called: which of their arguments are arrays, which of those they write, and what they return."""

from __future__ import annotations

import contextlib
import inspect
import numbers
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _trees
from ._arrays import HOST, Array, Layout, Memory
from ._errors import BadInput
from ._serving.transfer import copy, duplicate

Function = Callable[..., Any]

_PADDING_BYTES = 64 << 10


class Placeholder:
    """Stands for an array among the arguments."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        # These give a plain array's memory other operators or attributes, and hold nothing else.
        self._numpy_class = type(given) if type(given) in (np.matrix, np.recarray) else None

    def fill(self, arrays: Mapping[str, Any]) -> Any:
        return arrays[self.name].view(self._numpy_class) if self._numpy_class else arrays[self.name]


class WithGradients(NamedTuple):
    """What a call returned, and by the outputs' names what it left in its inputs' `grad`."""

    returned: Any
    gradients: dict[str, Any]


@dataclass
class Call:
    """The arguments without their arrays' contents, so that another process can make the same call."""

    arguments: dict[str, Any]  # trees, by name
    positional_count: int  # the first ones go by position
    inputs: dict[str, Layout]
    roles: dict[str, str] = field(default_factory=dict)  # of the inputs that are written: in-out or scratch
    outputs: dict[str, Layout] = field(default_factory=dict)  # what is returned, by the names that name_outputs gives
    gradients: dict[str, str] = field(default_factory=dict)  # the outputs that are an input's `grad`, to its name
    device: int = HOST

    def apply(self, function: Function, arrays: Mapping[str, Any], extra: Mapping[str, Any] = {}) -> Callable[[], Any]:
        """The call, with all of its preparation done."""

        def fill(_: str, leaf: Any) -> Any:
            return leaf.fill(arrays) if isinstance(leaf, Placeholder) else leaf

        named = [(name, _trees.map_leaves(tree, fill, name)) for name, tree in self.arguments.items()]
        positional = [tree for _, tree in named[: self.positional_count]]
        keywords = {**dict(named[self.positional_count :]), **extra}
        if not self.gradients:
            return lambda: function(*positional, **keywords)

        sources = {output: arrays[name] for output, name in self.gradients.items()}
        return lambda: WithGradients(
            function(*positional, **keywords), {output: source.grad for output, source in sources.items()}
        )

    def name_outputs(self, returned: Any) -> dict[str, Any]:
        """The returned arrays and numbers. One value has the same name alone as in a tuple."""
        if isinstance(returned, WithGradients):
            gradients = {name: each for name, each in returned.gradients.items() if each is not None}
            return {**self.name_outputs(returned.returned), **gradients}

        if isinstance(returned, list) and returned and all(isinstance(item, numbers.Number) for item in returned):
            returned = np.array(returned)
        found = [(name, leaf) for name, leaf in _trees.leaves(returned, "output") if _has_values(leaf)]
        if len(found) == 1:
            found = [("output", found[0][1])]

        named: dict[str, Any] = {}
        for name, leaf in found:
            named[unused_name(name, [*self.arguments, *self.inputs, *named])] = leaf
        return named


@contextlib.contextmanager
def writing_back(views: dict[str, Any]) -> Iterator[None]:
    """`x.data = ...` and `x.set_(...)` give a tensor other memory. Its values then go to the memory that is checked."""
    homes = {name: view.detach() for name, view in views.items() if _arrays.library_of(view) == "torch"}
    yield

    for name, home in homes.items():
        moved = views[name].detach()
        if moved.data_ptr() == home.data_ptr():
            continue
        if (moved.shape, moved.dtype) != (home.shape, home.dtype):
            raise BadInput(
                f"'{name}' changes from {home.dtype}{list(home.shape)} to {moved.dtype}{list(moved.shape)} in the "
                "call; an argument must keep its type and size"
            )

        _arrays.wait(moved.get_device())
        if not home.equal(moved.to(home.device)):
            home.copy_(moved)
        _arrays.wait(home.get_device())
        views[name] = home


def _has_values(leaf: Any) -> bool:
    if _arrays.is_random_key(leaf):
        return False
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
                return Placeholder(earlier_name, leaf)  # one array, given twice

        name = unused_name(name, arrays)
        arrays[name] = array
        return Placeholder(name, leaf)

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
    gradients: dict[str, Layout]  # that it left in inputs and did not return, by the inputs' names
    memory: list[Memory]  # of what it returned, which no allocator gives out again while this lasts


def rehearse(function: Function, call: Call, arrays: Mapping[str, Array], extra: Mapping[str, Any] = {}) -> Rehearsal:
    rehearsal = _rehearse(function, call, arrays, extra, disturbs=False)

    # It may have written what was there already, as when the user has called it before.
    if not rehearsal.outputs and not rehearsal.written and not rehearsal.gradients:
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

    given = dict(views)
    with writing_back(views):
        returned = call.apply(function, views, extra)()
    outputs = {
        name: _arrays.describe(value, f"what {display_name(function)} returns")
        for name, value in call.name_outputs(returned).items()
    }
    _arrays.wait(call.device)

    written = set()
    for name, layout in call.inputs.items():
        was_counted = layout.library == "torch" and not views[name].is_inference() and views[name]._version > 0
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
    gradients = _unreturned_gradients({name: given[name] for name in given if call.inputs[name].requires_grad}, outputs)
    return Rehearsal(
        written, returned_inputs, layouts, uncompared, gradients, [each.memory for each in outputs.values()]
    )


def _unreturned_gradients(tensors: Mapping[str, Any], outputs: Mapping[str, Array]) -> dict[str, Layout]:
    left = {name: tensor.grad for name, tensor in tensors.items() if tensor.grad is not None}
    gradients = {name: _arrays.describe(each) for name, each in left.items() if not each.is_sparse}

    def is_returned(gradient: Array) -> bool:
        layout, memory = gradient.layout.dense(), gradient.contiguous().memory
        alike = (each.contiguous() for each in outputs.values() if each.layout.dense() == layout)
        return any(_arrays.has_same_bytes(layout, memory, each.memory) for each in alike)

    return {name: each.layout.dense() for name, each in gradients.items() if not is_returned(each)}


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
