"""Reads archives, tables and compressed files for the C library, each with the library that owns its format."""

from __future__ import annotations

import bz2
import contextlib
import csv
import decimal
import difflib
import gzip
import lzma
import os
import re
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
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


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


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(row[0])


def _is_padding(row: list[str]) -> bool:
    return len(row) > 1 and not "".join(row).strip()


def _read_rows(request: Message, delimiter: str | None) -> list[list[str]]:
    """The rows of a table, without comments and blank lines. With no delimiter, blanks separate the cells."""
    with _OPENERS[request["compression"]](request["path"], "rt", encoding="utf-8-sig", newline="") as file:
        lines = [line for line in file if line.strip(" \r\n" if delimiter == "\t" else None)]
    parsed = csv.reader(lines, delimiter=delimiter) if delimiter else map(str.split, lines)
    rows = [row for row in parsed if not _is_comment(row)]

    # Spreadsheets put rows of empty cells around a table. Inside it they are missing values, and are refused.
    for end in (0, -1):
        while rows and _is_padding(rows[end]):
            rows.pop(end)
    return rows


def _may_number_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is 0, 1, 2... above floats, as pandas heads the columns that have no names."""
    if len(rows) < 2 or rows[0] != [str(i) for i in range(len(rows[0]))]:
        return False
    return not any(cell.strip().lstrip("-").isdigit() for row in rows[1:] for cell in row)


def _to_numbers(cells: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """64-bit integers where a double could round a whole number, and else doubles."""
    with contextlib.suppress(ValueError, OverflowError):
        return cells.astype(np.int64)

    try:
        numbers = cells.astype(np.float64)
    except ValueError:
        place, cell = next((place, cell) for place, cell in np.ndenumerate(cells) if not _is_number(cell))
        raise Refusal(f"row {place[0] + 1} has {cell!r}, which is not a number") from None
    if not 2.0**53 <= np.abs(numbers).max() <= 2.0**64 or (numbers != np.floor(numbers)).any():
        return numbers

    exact = [int(decimal.Decimal(cell)) for cell in cells.flat]
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= min(exact) and max(exact) <= np.iinfo(dtype).max:
            return np.array(exact, dtype).reshape(cells.shape)
    return numbers


def _read_table(request: Message, delimiter: str | None) -> TypedArray:
    rows = _read_rows(request, delimiter)
    if not rows:
        raise Refusal("it has no rows")
    if delimiter and _may_number_columns(rows):
        raise Refusal("its first row may be values or the columns' numbers; write 0.0 for its 0, or name the columns")

    # pandas writes its index as a first column with no name, and numbers the columns that have none.
    has_index = len(rows[0]) > 1 and not rows[0][0].strip()
    has_header = has_index or not any(_is_number(cell) or _SPREADSHEET_ERROR.fullmatch(cell) for cell in rows[0])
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

    numbers = _to_numbers(cells)
    return (numbers.reshape(-1) if 1 in numbers.shape else numbers), None


_READERS: dict[str, Callable[[Message], TypedArray]] = {
    "npz": _read_npz,
    "safetensors": _read_safetensors,
    "torch": _read_torch,
    "csv": lambda request: _read_table(request, ","),
    "tsv": lambda request: _read_table(request, "\t"),
    "text": lambda request: _read_table(request, None),
}


def read_array(request: Message) -> TypedArray:
    return _READERS[request["reader"]](request)


def decompress(request: Message, into: str) -> None:
    with _OPENERS[request["compression"]](request["path"], "rb") as compressed, open(into, "wb") as plain:
        shutil.copyfileobj(compressed, plain)
