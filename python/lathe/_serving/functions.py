"""Calls a reference whose parameters are bound to a case's names."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _arrays
from .._arrays import HOST, Array, Layout
from .._errors import BadInput
from .binding import name_results, read_scalars, wanted_names
from .channel import Message, Refusal
from .transfer import Transfer

# How the library is to hand over a buffer: lent on the device, or in a file in its own type, or with bfloat16 and FP8
# widened for NumPy.
ON_DEVICE, OWN_TYPE, FOR_NUMPY = "device", "own-type", "numpy"


def form_for(layout: Layout) -> str:
    return OWN_TYPE if layout.device == HOST else ON_DEVICE


def describe_answer(name: str, value: Any) -> Array:
    try:
        return _arrays.describe(value).contiguous()
    except BadInput as error:
        raise Refusal(f"what it gives for '{name}' ({type(value).__name__}) is not usable: {error}") from None


def in_double(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function for FP64 arguments: a PyTorch module needs its parameters so too."""
    torch = sys.modules.get("torch")
    if torch and isinstance(function, torch.nn.Module):
        function = copy.deepcopy(function).double()
    return function


class BufferReader:
    """Makes arrays of a request's buffers. One that the user gave comes back as it was given."""

    def __init__(self, transfer: Transfer, given: Mapping[str, Layout], library: str, device: int) -> None:
        self._transfer = transfer
        self._given = given
        self._library = library
        self._device = device

    def _home(self, name: str, is_tensor: bool) -> tuple[str, int]:
        given = self._given.get(name)
        library, device = (given.library, given.device) if given else (self._library, self._device)
        return "torch" if is_tensor else library, device

    def form(self, name: str, is_tensor: bool = False) -> str:
        library, device = self._home(name, is_tensor)
        if device != HOST:
            return ON_DEVICE
        return FOR_NUMPY if library == "numpy" and name not in self._given else OWN_TYPE

    def read(self, buffer: Message, is_tensor: bool = False) -> Any:
        library, device = self._home(buffer["name"], is_tensor)
        given = self._given.get(buffer["name"])
        if given and given.library == library:
            is_widened = buffer["type"] == "f64" and given.scalar in _arrays.FLOAT_BYTES
            layout = given.in_double() if is_widened else given
            if layout.span_bytes == buffer["handed_bytes"]:
                return self._transfer.receive(buffer, layout)

        if buffer["type"] is not None:
            return self._transfer.receive(
                buffer, Layout.of_scalars(library, buffer["type"], (*buffer["shape"],), device)
            )

        records = np.load(buffer["path"])
        if buffer["is_padded_vector"]:
            return records.view(records.dtype[0]).reshape(*records.shape, 4)[..., :3]
        return records


def _scalars(request: Message) -> dict[str, Any]:
    return {"seed": request["seed"], **read_scalars(request["scalars"])}


def value_arguments(function: Callable[..., Any], request: Message) -> dict[str, Any]:
    scalars = _scalars(request)
    return {name: scalars[name] for name in wanted_names(function, scalars)}


def reference_wants(function: Callable[..., Any], request: Message) -> dict[str, bool]:
    """The buffers that the function takes, each with whether it takes it as a tensor."""
    pointers = request["pointers"]
    wanted = wanted_names(function, [*_scalars(request), *pointers])
    for name in request["required"]:
        if name not in wanted:
            raise Refusal(f"it has no parameter '{name}'")
    return {pointers[name][0]: is_tensor for name, is_tensor in wanted.items() if name in pointers}


def call_reference(function: Callable[..., Any], request: Message, reader: BufferReader) -> dict[str, Array]:
    """The function's answers, by the names of the case's buffers."""
    buffers = {buffer["name"]: buffer for buffer in request["buffers"]}
    taken = {
        name: reader.read(buffers[name], is_tensor) for name, is_tensor in reference_wants(function, request).items()
    }

    scalars, pointers = _scalars(request), request["pointers"]
    arguments = {}
    for name in wanted_names(function, [*scalars, *pointers]):
        if name not in pointers:
            arguments[name] = scalars[name]
            continue

        home, offset_bytes = pointers[name]
        arguments[name] = taken[home]
        if offset_bytes:
            items = taken[home].reshape(-1)
            arguments[name] = items[offset_bytes * len(items) // buffers[home]["bytes"] :]  # floats may come widened

    returned = (in_double(function) if request["in_double"] else function)(**arguments)
    return name_answers(returned, request, taken)


def name_answers(returned: Any, request: Message, taken: dict[str, Any]) -> dict[str, Array]:
    if isinstance(returned, dict):
        if not returned:
            raise Refusal("it returns an empty dict")
        home_of = {name: home for name, (home, _) in request["pointers"].items()}
        answers = {home_of.get(name) or str(name): value for name, value in returned.items()}
    elif returned is not None:
        answers = name_results(returned, request["buffers"], taken)
    else:
        written = [buffer["name"] for buffer in request["buffers"] if buffer["is_writable"]]
        answers = {name: taken[name] for name in written if name in taken}
        if not answers:
            raise Refusal("it returns nothing, and takes no buffer that the kernel writes")
    return {name: describe_answer(name, value) for name, value in answers.items()}
