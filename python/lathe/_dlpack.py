"""Reads the description of any array that speaks DLPack."""

from __future__ import annotations

import ctypes
from typing import Any

VERSION = (1, 1)  # the first with FP8
READ_ONLY, IS_COPIED = 1, 2  # flags

CUDA_DEVICE_TYPES = (2, 13)  # plain and managed
HOST_DEVICE_TYPES = (1, 3)  # plain and pinned

# By DLPack's code and count of bits; the names are NumPy's, or those of ml_dtypes.
TYPE_NAMES = {
    **{(0, bits): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16): "bfloat16",
    (5, 64): "complex64",
    (5, 128): "complex128",
    (6, 8): "bool",
    (10, 8): "float8_e4m3fn",
    (12, 8): "float8_e5m2",
}


class Tensor(ctypes.Structure):
    """DLTensor, with which an unversioned capsule's DLManagedTensor starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned. Only its version lies in the same place in every major version."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(value: Any) -> tuple[Tensor, int, Any]:
    """The description, its flags, and the capsule that keeps it and the memory alive and frees both by itself."""
    try:
        capsule = value.__dlpack__(max_version=VERSION)
    except TypeError:  # a producer from before version 1
        capsule = value.__dlpack__()

    if _capsule_name(capsule) == b"dltensor":
        return Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), 0, capsule

    versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if versioned.major != VERSION[0]:
        raise BufferError(f"it speaks version {versioned.major} of DLPack, not version {VERSION[0]}")
    return versioned.tensor, versioned.flags, capsule
