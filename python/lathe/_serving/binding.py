"""Binds a function's parameters to a case's names, and what it returns to the case's buffers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

from .channel import Message, Refusal


def read_scalars(scalars: dict[str, list[str]]) -> dict[str, Any]:
    """The scalars by their whole names. One named p.x is also the attribute x of p."""
    values: dict[str, Any] = {}
    for name, (kind, text) in scalars.items():
        values[name] = int(text) if kind == "int" else float.fromhex(text)

    for name in scalars:
        *structs, member = name.split(".")
        members = values
        for struct in structs:
            members = vars(members.setdefault(struct, SimpleNamespace()))
        members[member] = values[name]
    return values


def wanted_names(function: Callable[..., Any], offered: Collection[str]) -> dict[str, bool]:
    """The offered names that the function takes, each with whether it is annotated as a tensor."""
    wanted: dict[str, bool] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            wanted = {**dict.fromkeys(offered, False), **wanted}
        elif name in offered:
            wanted[name] = "Tensor" in str(parameter.annotation)
        elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL:
            raise Refusal(f"its parameter '{name}' is none of the case's names: {', '.join(offered)}")
    return wanted


def name_results(returned: Any, buffers: list[Message], taken: Collection[str]) -> dict[str, Any]:
    """Pairs an array or a tuple of them with the buffers that the kernel writes. `taken` are those the function got."""
    arrays = list(returned) if isinstance(returned, tuple) else [returned]
    writable = [buffer for buffer in buffers if buffer["is_writable"]]
    parameters = [buffer for buffer in writable if not buffer["is_variable"]]

    readings = (
        [buffer for buffer in writable if buffer["is_output"]],
        writable,
        parameters,
        [buffer for buffer in parameters if buffer["name"] not in taken],
        [buffer for buffer in writable if buffer["name"] not in taken],
    )
    for reading in readings:
        if len(reading) == len(arrays):
            return {buffer["name"]: array for buffer, array in zip(reading, arrays)}

    names = ", ".join(buffer["name"] for buffer in writable) or "none"
    raise Refusal(
        f"it returns {len(arrays)} array(s), and the kernel may write {names}; "
        "return a dict by name, or mark the outputs with out:N"
    )
