"""Python values as the bytes of a kernel's arguments, by the signature that the compiler gave."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _arrays, _library
from ._arrays import Array, Strided
from ._errors import BadInput

Parameter = Mapping[str, Any]  # as `lathe inspect --json` has it

STRUCT_CODES = {
    "bool": "?", "i8": "b", "u8": "B", "i16": "h", "u16": "H", "i32": "i", "u32": "I", "i64": "q", "u64": "Q",
    "f16": "e", "f32": "f", "f64": "d",
}  # fmt: skip


def _scalars_in(described: Mapping[str, Any]) -> set[str]:
    if "scalar" in described:
        return {described["scalar"]}
    return {scalar for field in described.get("fields", ()) for scalar in _scalars_in(field)}


def accepts_scalar(parameter: Parameter, scalar: str) -> bool:
    """Whether a pointer may point at an array of this type. Bytes and mixed structs are the user's to lay out."""
    wanted = _scalars_in(parameter["element"])
    if len(wanted) != 1 or wanted <= {"i8", "u8"}:
        return True

    # Integers of the right size may carry the bits of a type that the array's library lacks, or of any in a vector.
    (own,) = wanted
    is_bits = own in _arrays.NOT_IN_NUMPY and scalar not in _arrays.FLOAT_BYTES
    return scalar == own or (is_bits and _arrays.scalar_bytes(scalar) == _arrays.scalar_bytes(own))


def array_for(parameter: Parameter, value: Any) -> Array:
    name = parameter["name"]
    if not isinstance(value, Strided) and not _arrays.is_array(value):
        raise BadInput(f"{name}: `{parameter['declaration']}` takes an array, not {type(value).__name__}")

    if isinstance(value, Strided):
        array = _arrays.describe_in_place(value.value, name)
    elif parameter["element"]["const"]:
        array = _arrays.describe(value, name)
    else:
        array = _arrays.describe_in_place(value, name)

    layout = array.layout
    is_records = (
        layout.dtype is not None and layout.dtype.names and layout.item_bytes == parameter["element"]["size_bytes"]
    )
    if not is_records and not accepts_scalar(parameter, layout.scalar):
        raise BadInput(f"{name}: the array holds {layout.type_name}, but the parameter is `{parameter['declaration']}`")
    if not layout.is_contiguous and not isinstance(value, Strided):
        raise BadInput(
            f"{name}: the array is not contiguous (shape {layout.shape}, strides {layout.strides}); pass a contiguous "
            f"copy, or lathe.strided({name}) if the kernel follows the strides itself"
        )

    if array.is_read_only and not parameter["element"]["const"]:
        raise BadInput(f"{name}: the array is read-only, and the kernel may write `{parameter['declaration']}`")
    return array


def pack(described: Mapping[str, Any], value: Any, name: str) -> bytes:
    """The bytes of a value that is not a pointer parameter."""
    size = described["size_bytes"]
    if isinstance(value, bytes) or (isinstance(value, (np.void, np.ndarray)) and described["kind"] != "scalar"):
        raw = value if isinstance(value, bytes) else value.tobytes()
        if len(raw) != size:
            raise BadInput(f"{name}: the value has {len(raw)} bytes, and `{described['declaration']}` has {size}")
        return raw

    if described["kind"] in ("scalar", "enum"):
        value = described.get("enumerators", {}).get(value, value) if isinstance(value, str) else value
        return _pack_scalar(described["scalar"], value, name)
    if described["kind"] == "array" and "scalar" in described and isinstance(value, (tuple, list)):
        return pack(described, b"".join(_pack_scalar(described["scalar"], item, name) for item in value), name)
    if described["kind"] == "struct" and "fields" in described:
        return _pack_struct(described, value, name)
    if described["kind"] in ("pointer", "texture", "surface"):
        return _pack_scalar("u64", _address(value, name), name)
    raise BadInput(f"{name}: give `{described['declaration']}` as {size} bytes, or as a NumPy value of that size")


def _address(value: Any, name: str) -> Any:
    if not _arrays.is_array(value):
        return value or 0
    array = _arrays.describe_in_place(value, name)
    if array.layout.device == _arrays.HOST or not array.layout.is_contiguous:
        raise BadInput(f"{name}: a pointer inside a struct takes a contiguous array on the device")
    return array.address


def _pack_scalar(scalar: str, value: Any, name: str) -> bytes:
    if not isinstance(value, (numbers.Real, np.bool_)):
        raise BadInput(f"{name}: expected a number, not {type(value).__name__}")

    is_whole = isinstance(value, (numbers.Integral, np.bool_))
    number: Any = value
    text = str(int(number)) if is_whole else float(number).hex()
    try:
        return bytes.fromhex(_library.call("pack_scalar", scalar=scalar, text=text, is_real=not is_whole))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _pack_struct(described: Mapping[str, Any], value: Any, name: str) -> bytes:
    fields = described["fields"]
    if isinstance(value, complex):
        value = (value.real, value.imag)
    if isinstance(value, Mapping) and value.keys() == {field["name"] for field in fields}:
        value = [value[field["name"]] for field in fields]
    if (
        not isinstance(value, (tuple, list))
        or len(value) != len(fields)
        or any("bit_size" in field for field in fields)
    ):
        members = ", ".join(str(field["name"]) for field in fields)
        raise BadInput(f"{name}: give `{described['declaration']}` as a tuple or dict of ({members}), or as its bytes")

    packed = bytearray(described["size_bytes"])
    for field, item in zip(fields, value):
        packed[field["offset_bytes"] : field["offset_bytes"] + field["size_bytes"]] = pack(
            field, item, f"{name}.{field['name']}"
        )
    return bytes(packed)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)
