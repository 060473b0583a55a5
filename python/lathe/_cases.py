"""Python's keywords as a case's keys. Arrays and callables stay here, and the case names them at the session's socket."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Array, Strided
from ._errors import BadInput
from ._serving.server import Server

# The keys whose own keys are a case's too, and so have hyphens. Those of any other mapping are the user's names.
_RECORDS = ("reference", "checker", "launches", "tune", "copy", "fill")
_VALUE_MAPS = ("args", "let", "expect")
_MOST_AXES = 8  # of a buffer


@dataclass(frozen=True)
class Source:
    """A source, a case file or a case's folder, with keys on top."""

    path: str | None
    keys: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_case_file(self) -> bool:
        return self.path is not None and (self.path.lower().endswith((".yaml", ".yml")) or os.path.isdir(self.path))

    def with_keys(self, keys: Mapping[str, Any]) -> Source:
        merged = dict(self.keys)
        for key, value in keys.items():
            both_are_maps = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = {**merged[key], **value} if both_are_maps else value
        return Source(self.path, merged)


def as_source(value: Any) -> Source | None:
    """None for anything that is not a kernel."""
    if isinstance(value, (str, os.PathLike)):
        return Source(os.fspath(value))
    if isinstance(getattr(value, "source", None), Source):
        source: Source = value.source
        return source
    if not isinstance(value, dict):
        return None

    keys = dict(value)
    is_path = isinstance(keys.get("source"), (str, os.PathLike))
    return Source(os.fspath(keys.pop("source")) if is_path else None, keys)


def text_of(value: Any, place: str) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, (str, os.PathLike)):
        return str(os.fspath(value))
    raise BadInput(f"{place}: a value of type {type(value).__name__} is not usable here")


def macro_text(value: Any, place: str) -> str:
    if value is None:
        return ""
    return text_of(int(value) if isinstance(value, (bool, np.bool_)) else value, place)


def kernel_array(value: Any, name: str) -> Array:
    """A kernel gets an array's values in C order, unless it is to follow the strides."""
    if not isinstance(value, Strided):
        return _arrays.describe(value, name).contiguous()

    array = _arrays.describe_in_place(value.value, name)
    if array.layout.first_item:
        raise BadInput(f"{name}: a strided array cannot have negative strides")
    return array


def _axes(layout: _arrays.Layout) -> list[str]:
    """Where a strided array's values lie in its span. An axis that only repeats them is left out."""
    lanes = layout.item_bytes // _arrays.scalar_bytes(layout.scalar)
    axes = [(extent, stride * lanes) for extent, stride in zip(layout.shape, layout.strides)] + [(lanes, 1)]
    axes = [(extent, stride) for extent, stride in axes if stride and extent > 1]

    if len(axes) > _MOST_AXES and math.prod(layout.shape) * layout.item_bytes == layout.span_bytes:
        axes = [(math.prod(layout.shape), lanes), (lanes, 1)]  # with no gaps, the order in memory will do
    return [f"{extent}:{stride}" for extent, stride in axes] or ["1:1"]


class CaseWriter:
    def __init__(self, server: Server | None = None) -> None:
        self._server = server
        self.arrays: dict[str, Array] = {}  # those among the arguments

    def write(self, source: Source) -> dict[str, Any]:
        """A case as the library takes it."""
        keys = self._record(source.keys)
        for name, array in self.arrays.items():
            if keys.get("vary") == "all" and name in keys.get("args", ()) and not array.layout.is_contiguous:
                keys.setdefault("parameters", {}).setdefault(name, {})["axes"] = _axes(array.layout)

        if source.is_case_file:
            return {"file": source.path, "keys": keys}
        return {"keys": {"source": source.path, **keys} if source.path else keys}

    def _record(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        return {key.replace("_", "-"): self._setting(key, value) for key, value in keys.items() if value is not None}

    def _setting(self, key: str, value: Any) -> Any:
        if key in (*_VALUE_MAPS, "defines") and not isinstance(value, Mapping):
            raise BadInput(f"{key}: expected a dict, not {type(value).__name__}")
        if key in _VALUE_MAPS:
            return {str(name): self._value(key, str(name), item) for name, item in value.items()}
        if key == "defines":
            return {name: macro_text(item, name) for name, item in value.items()}

        if isinstance(value, Mapping):
            return (
                self._record(value)
                if key in _RECORDS
                else {name: self._plain(item, name) for name, item in value.items()}
            )
        if key in _RECORDS and isinstance(value, (list, tuple)):
            return [self._setting(key, item) for item in value]
        return self._plain(value, key)

    def _plain(self, value: Any, place: str) -> Any:
        if isinstance(value, Mapping):
            return {name: self._plain(item, name) for name, item in value.items()}
        if isinstance(value, (list, tuple, range, np.ndarray)):
            return [self._plain(item, place) for item in value]
        return text_of(value, place)

    def _value(self, key: str, name: str, value: Any) -> str:
        if self._server is None or not (isinstance(value, (Array, Strided)) or _arrays.is_array(value)):
            return _literal(value, name)

        array = value if isinstance(value, Array) else kernel_array(value, name)
        if key != "expect":
            self.arrays[name] = array
        return self._server.add_array(name, array)


def _literal(value: Any, name: str) -> str:
    if value is None:
        return "null"
    if isinstance(value, (bytes, np.void)):
        return f"bytes:{(value if isinstance(value, bytes) else value.tobytes()).hex()}"
    if isinstance(value, os.PathLike):
        return f"file:{os.fspath(value)}"
    if isinstance(value, (complex, np.complexfloating)):
        value = (value.real, value.imag)
    if isinstance(value, (list, tuple)):
        return f"[{','.join(_literal(item, name) for item in value)}]"
    return text_of(value, name)
