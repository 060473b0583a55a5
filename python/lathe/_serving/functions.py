"""Calls a user's function as the value of a buffer, or as a reference. Arrays come and go as .npy files."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .binding import name_results, read_scalars, wanted_names
from .channel import Message, Refusal


def to_numpy(value: Any) -> np.ndarray[Any, Any]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if "bfloat16" in str(value.dtype) or "float8" in str(value.dtype):
            value = value.float()
    return np.ascontiguousarray(value)


def save_arrays(arrays: dict[str, Any], folder: str) -> list[Message]:
    saved = []
    for index, (name, value) in enumerate(arrays.items()):
        path = os.path.join(folder, f"answer-{index}.npy")
        array = to_numpy(value)
        if array.dtype.hasobject:
            raise Refusal(f"what it gives for '{name}' is of type {type(value).__name__}, not an array of numbers")
        np.save(path, array)
        saved.append({"name": str(name), "path": path})
    return saved


def value_arguments(function: Callable[..., Any], request: Message) -> dict[str, Any]:
    scalars = {"seed": request["seed"], **read_scalars(request["scalars"])}
    return {name: scalars[name] for name in wanted_names(function, scalars)}


def _load_buffer(buffer: Message) -> np.ndarray[Any, Any]:
    array: np.ndarray[Any, Any] = np.load(buffer["path"])
    if buffer["is_padded_vector"]:
        array = array.view(array.dtype[0]).reshape(*array.shape, 4)[..., :3]
    return array


def call_reference(function: Callable[..., Any], request: Message) -> dict[str, Any]:
    """The function's answers, by the names of the case's buffers."""
    buffers, pointers = request["buffers"], request["pointers"]
    scalars = {"seed": request["seed"], **read_scalars(request["scalars"])}
    wanted = wanted_names(function, [*scalars, *pointers])
    for name in request["required"]:
        if name not in wanted:
            raise Refusal(f"it has no parameter '{name}'")

    arguments = {name: scalars[name] for name in wanted if name not in pointers}
    taken: dict[str, Any] = {}
    for name in wanted.keys() & pointers.keys():
        index, offset_bytes = pointers[name]
        buffer = buffers[index]
        if buffer["name"] not in taken:
            taken[buffer["name"]] = _load_buffer(buffer)

        array = taken[buffer["name"]]
        if offset_bytes:
            array = array.reshape(-1)[offset_bytes * array.size // buffer["bytes"] :]  # floats may come widened
        arguments[name] = __import__("torch").from_numpy(array) if wanted[name] else array

    returned = function(**arguments)

    if isinstance(returned, dict):
        if not returned:
            raise Refusal("it returns an empty dict")
        buffer_of: dict[Any, str] = {name: buffers[index]["name"] for name, (index, _) in pointers.items()}
        return {buffer_of.get(name) or name: value for name, value in returned.items()}
    if returned is not None:
        return name_results(returned, buffers, taken)

    written = [buffer["name"] for buffer in buffers if buffer["is_writable"] and buffer["name"] in taken]
    if not written:
        raise Refusal("it returns nothing, and takes no buffer that the kernel writes")
    return {name: taken[name] for name in written}
