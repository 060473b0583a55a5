"""Reads archives, tables and compressed files for the C library, each with the library that owns its format."""

from __future__ import annotations

import bz2
import csv
import difflib
import gzip
import lzma
import os
import shutil
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from .channel import Message, Refusal

# An array, and Lathe's name for its type where it holds the bits of one that NumPy lacks.
TypedArray = tuple[np.ndarray[Any, Any], "str | None"]

_OPENERS: dict[str, Callable[..., Any]] = {"": open, ".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SAFETENSORS_TYPES = {
    "BOOL": "?", "I8": "i1", "U8": "u1", "I16": "i2", "U16": "u2", "I32": "i4", "U32": "u4", "I64": "i8", "U64": "u8",
    "F16": "f2", "F32": "f4", "F64": "f8", "C64": "c8", "BF16": "u2", "F8_E4M3": "u1", "F8_E5M2": "u1",
}  # fmt: skip
_SAFETENSORS_BITS = {"BF16": "bf16", "F8_E4M3": "e4m3", "F8_E5M2": "e5m2"}
_TORCH_BITS = {"torch.bfloat16": "bf16", "torch.float8_e4m3fn": "e4m3", "torch.float8_e5m2": "e5m2"}


def _choose(names: Collection[str], request: Message) -> str:
    """The array that the user named; or the only one; or the one named like the argument."""
    wanted: str | None = request["array"]
    if wanted is None and len(names) == 1:
        return next(iter(names))
    if (wanted or request["argument"]) in names:
        return str(wanted or request["argument"])
    if not names:
        raise Refusal("it holds no array")

    listed = ", ".join(difflib.get_close_matches(wanted or "", names, n=12, cutoff=0))
    listed += ", ..." if len(names) > 12 else ""
    if wanted is None:
        raise Refusal(
            f"it holds {len(names)} arrays; name one as {os.path.basename(request['path'])}:NAME, of {listed}"
        )
    raise Refusal(f"it has no array '{wanted}'; it has {listed}")


def _read_npz(request: Message) -> TypedArray:
    with np.lib.npyio.NpzFile(open(request["path"], "rb"), own_fid=True) as archive:
        return archive[_choose(archive.files, request)], None


def _read_safetensors(request: Message) -> TypedArray:
    import safetensors

    # Of its readers, only this one gives bfloat16 and FP8 without PyTorch.
    with open(request["path"], "rb") as file:
        tensors = dict(safetensors.deserialize(file.read()))

    tensor = tensors[_choose(tensors, request)]
    if tensor["dtype"] not in _SAFETENSORS_TYPES:
        raise Refusal(f"the array's type, {tensor['dtype']}, is not supported")
    array = np.frombuffer(tensor["data"], _SAFETENSORS_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
    return array, _SAFETENSORS_BITS.get(tensor["dtype"])


def _named_tensors(saved: Any, name: str) -> dict[str, Any]:
    """The tensors in nested dicts and lists, by paths such as model.layers.0.weight."""
    if hasattr(saved, "detach"):
        return {name: saved}

    children: Any = ()
    if isinstance(saved, Mapping):
        children = saved.items()
    elif isinstance(saved, (list, tuple)):
        children = enumerate(saved)

    tensors = {}
    for key, child in children:
        tensors.update(_named_tensors(child, f"{name}.{key}" if name else str(key)))
    return tensors


def _read_torch(request: Message) -> TypedArray:
    import torch

    tensors = _named_tensors(torch.load(request["path"], map_location="cpu", weights_only=True), "")
    tensor = tensors[_choose(tensors, request)].detach().contiguous()
    bits = _TORCH_BITS.get(str(tensor.dtype))
    if bits:
        tensor = tensor.view(torch.int16 if bits == "bf16" else torch.uint8)
    return tensor.numpy(), bits


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _read_table(request: Message, delimiter: str) -> TypedArray:
    with _OPENERS[request["compression"]](request["path"], "rt", encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file, delimiter=delimiter) if "".join(row).strip()]
    rows = [row for row in rows if not row[0].startswith("#")]
    if not rows:
        raise Refusal("it has no rows")

    # pandas writes its index as a first column with no name, and numbers the columns that have none.
    has_index = len(rows[0]) > 1 and not rows[0][0].strip()
    has_header = has_index or not any(_is_number(cell) for cell in rows[0])
    names = [cell.strip() for cell in rows.pop(0)] if has_header else [str(i) for i in range(len(rows[0]))]
    if not rows:
        raise Refusal("it has no row of numbers")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise Refusal(f"row {number} has {len(row)} cells, and the first line has {len(names)}")

    cells = np.array(rows, dtype=object)
    if request["array"] is not None:
        cells = cells[:, names.index(_choose(names, request))]
    elif has_index:
        cells = cells[:, 1:]
    if cells.ndim == 2 and 1 in cells.shape:
        cells = cells.reshape(-1)

    try:
        return cells.astype(np.int64), None  # exact, where a double would round
    except (ValueError, OverflowError):
        return cells.astype(np.float64), None


_READERS: dict[str, Callable[[Message], TypedArray]] = {
    "npz": _read_npz,
    "safetensors": _read_safetensors,
    "torch": _read_torch,
    "csv": lambda request: _read_table(request, ","),
    "tsv": lambda request: _read_table(request, "\t"),
}


def read_array(request: Message) -> TypedArray:
    return _READERS[request["reader"]](request)


def decompress(request: Message, into: str) -> None:
    with _OPENERS[request["compression"]](request["path"], "rb") as compressed, open(into, "wb") as plain:
        shutil.copyfileobj(compressed, plain)
