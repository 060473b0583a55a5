"""Arrays of any library as memory and a layout, and back. No library is imported that the user has not imported."""

from __future__ import annotations

import importlib
import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _dlpack
from ._errors import BadInput

HOST = -1  # in place of a CUDA device's number

# From the name that all of the libraries give a type, to Lathe's scalar. Any other type counts as its bytes.
SCALARS = {
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "complex64": "f32",
    "complex128": "f64",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
}
TYPE_NAMES = {scalar: name for name, scalar in SCALARS.items() if not name.startswith("complex")}
FLOAT_BYTES = {"e4m3": 1, "e5m2": 1, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}
NOT_IN_NUMPY = ("bf16", "e4m3", "e5m2")


def scalar_bytes(scalar: str) -> int:
    return FLOAT_BYTES.get(scalar) or np.dtype(TYPE_NAMES[scalar]).itemsize


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Memory:
    """A run of bytes, which lasts as long as its owner. NumPy and PyTorch take it as an array of bytes."""

    address: int
    size: int
    device: int
    owner: Any

    def overlaps(self, other: Memory) -> bool:
        end = min(self.address + self.size, other.address + other.size)
        return self.device == other.device and max(self.address, other.address) < end

    def _interface(self, version: int) -> dict[str, Any]:
        return {"shape": (self.size,), "typestr": "|u1", "data": (self.address, False), "version": version}

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._interface(3)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self._interface(2)


@dataclass(frozen=True)
class Layout:
    """All that an array is but its memory."""

    library: str  # a key of LIBRARIES
    type_name: str
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in items
    device: int
    dtype: Any = None  # NumPy's own, which says more than the name for records
    requires_grad: bool = False

    @staticmethod
    def of_scalars(library: str, scalar: str, shape: tuple[int, ...], device: int) -> Layout:
        return Layout(library, TYPE_NAMES[scalar], scalar_bytes(scalar), shape, dense_strides(shape), device)

    @property
    def scalar(self) -> str:
        return SCALARS.get(self.type_name, "u8")

    @property
    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, dense_strides(self.shape))
        return 0 in self.shape or all(extent == 1 or stride == dense for extent, stride, dense in axes)

    @property
    def first_item(self) -> int:
        """How many items lie before the first one, as negative strides have it."""
        return sum((1 - extent) * stride for extent, stride in zip(self.shape, self.strides) if stride < 0 < extent)

    @property
    def span_bytes(self) -> int:
        """From the lowest address of any item to the highest."""
        if 0 in self.shape:
            return 0
        reach = sum((extent - 1) * abs(stride) for extent, stride in zip(self.shape, self.strides))
        return (1 + reach) * self.item_bytes

    @property
    def buffer_shape(self) -> tuple[int, ...]:
        """Of the span as an array of Lathe's scalars."""
        lanes = self.item_bytes // scalar_bytes(self.scalar)
        if not self.is_contiguous or not 0 < len(self.shape) < 8:
            return (self.span_bytes // scalar_bytes(self.scalar),)
        return self.shape if lanes == 1 else (*self.shape, lanes)

    def dense(self) -> Layout:
        return replace(self, strides=dense_strides(self.shape))

    def in_double(self) -> Layout:
        name = "complex128" if self.type_name.startswith("complex") else "float64"
        return replace(self, type_name=name, item_bytes=np.dtype(name).itemsize, dtype=None)


@dataclass(frozen=True)
class Array:
    layout: Layout
    memory: Memory  # its whole span
    native: Any
    is_copy: bool = False  # the user's array does not hold its values in a form that a kernel can read
    is_read_only: bool = False

    @property
    def address(self) -> int:
        return self.memory.address + self.layout.first_item * self.layout.item_bytes

    def contiguous(self) -> Array:
        if self.layout.is_contiguous:
            return self
        return describe(LIBRARIES[self.layout.library].contiguous(self))

    def without_records(self) -> Array:
        """A callable declares no struct to the library, so its records go there as bytes."""
        return replace(self, layout=replace(self.layout, dtype=None))


def _array_at(address: int, layout: Layout, native: Any, owner: Any) -> Array:
    start = address - layout.first_item * layout.item_bytes
    return Array(layout, Memory(start, layout.span_bytes, layout.device, owner), native)


class NumPy:
    def describe(self, value: Any) -> Array:
        if isinstance(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise BadInput("it is a masked array, whose mask would be lost; give its data and its mask as two arrays")

        value = np.asarray(value)
        if value.dtype.hasobject or value.dtype.kind in "US":
            raise BadInput(f"it holds {value.dtype}, not numbers")
        if value.dtype.char in "gG":
            raise BadInput(f"it holds {value.dtype}, and the widest float that is supported is float64")

        is_copy = not value.dtype.isnative or any(stride % value.itemsize for stride in value.strides)
        if is_copy:
            value = value.astype(value.dtype.newbyteorder("="), order="C")

        strides = tuple(stride // value.itemsize for stride in value.strides)
        layout = Layout("numpy", value.dtype.name, value.itemsize, value.shape, strides, HOST, value.dtype)
        array = _array_at(value.ctypes.data, layout, value, value)
        return replace(array, is_copy=is_copy, is_read_only=not value.flags.writeable)

    def allocate(self, size: int, device: int) -> Memory:
        return self.describe(np.empty(size, np.uint8)).memory

    def view(self, memory: Memory, layout: Layout) -> Any:
        dtype = layout.dtype if layout.dtype is not None else self.dtype(layout.type_name)
        if not memory.size:
            return np.empty(layout.shape, dtype)
        strides = [stride * layout.item_bytes for stride in layout.strides]
        return np.ndarray(layout.shape, dtype, np.asarray(memory).data, layout.first_item * layout.item_bytes, strides)

    def dtype(self, name: str) -> Any:
        if SCALARS.get(name) in NOT_IN_NUMPY:
            return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        return np.dtype(name)

    def contiguous(self, array: Array) -> Any:
        return np.ascontiguousarray(array.native)

    def has_same_bytes(self, a: Memory, b: Memory) -> bool:
        return bool(np.array_equal(np.asarray(a), np.asarray(b)))


class PyTorch:
    def describe(self, value: Any) -> Array:
        torch = sys.modules["torch"]
        # A subclass could compute its values when they are asked for, so only its memory counts.
        with torch._C.DisableTorchFunctionSubclass():
            if value.layout != torch.strided or value.device.type not in ("cpu", "cuda"):
                raise BadInput(
                    f"it is a {value.layout} tensor on '{value.device}', not a dense one on a CPU or by CUDA"
                )
            if value.is_quantized or value.is_nested:
                raise BadInput("it is a quantized or nested tensor, whose memory is not all of it; give its parts")
            if value.numel() and not value.data_ptr():
                raise BadInput(f"it is a {type(value).__name__} with no memory of its own")

            requires_grad, is_copy = value.requires_grad, value.is_conj() or value.is_neg()
            value = value.detach().resolve_conj().resolve_neg()
            name, device = str(value.dtype).removeprefix("torch."), value.get_device()
            layout = Layout("torch", name, value.element_size(), tuple(value.shape), value.stride(), device)
            array = _array_at(value.data_ptr(), replace(layout, requires_grad=requires_grad), value, value)
            return replace(array, is_copy=is_copy)

    def allocate(self, size: int, device: int) -> Memory:
        torch = importlib.import_module("torch")
        tensor = torch.empty(size, dtype=torch.uint8, device="cpu" if device == HOST else device)
        return Memory(tensor.data_ptr(), size, device, tensor)

    def _bytes(self, memory: Memory) -> Any:
        torch = importlib.import_module("torch")
        if isinstance(memory.owner, torch.Tensor) and memory.owner.dtype == torch.uint8:
            is_whole = memory.owner.data_ptr() == memory.address and memory.owner.shape == (memory.size,)
            if is_whole and memory.owner.is_contiguous():
                return memory.owner
        if memory.device == HOST:
            return torch.from_numpy(np.asarray(memory))
        return torch.as_tensor(memory, device=torch.device("cuda", memory.device))

    def view(self, memory: Memory, layout: Layout) -> Any:
        torch = importlib.import_module("torch")
        dtype = getattr(torch, layout.type_name)
        if not memory.size:
            return torch.empty(layout.shape, dtype=dtype, device="cpu" if memory.device == HOST else memory.device)
        tensor = self._bytes(memory).view(dtype).as_strided(layout.shape, layout.strides).detach()
        return tensor.requires_grad_() if layout.requires_grad else tensor

    def contiguous(self, array: Array) -> Any:
        return array.native.contiguous()

    def has_same_bytes(self, a: Memory, b: Memory) -> bool:
        return bool(self._bytes(a).equal(self._bytes(b)))


class CuPy:
    def describe(self, value: Any) -> Array:
        strides = tuple(stride // value.itemsize for stride in value.strides)
        layout = Layout("cupy", value.dtype.name, value.itemsize, value.shape, strides, value.device.id, value.dtype)
        return _array_at(value.data.ptr, layout, value, value)

    def allocate(self, size: int, device: int) -> Memory:
        cupy = importlib.import_module("cupy")
        with cupy.cuda.Device(device):
            return self.describe(cupy.empty(size, np.uint8)).memory

    def view(self, memory: Memory, layout: Layout) -> Any:
        cupy = importlib.import_module("cupy")
        unowned = cupy.cuda.UnownedMemory(memory.address, memory.size, memory, memory.device)
        pointer = cupy.cuda.MemoryPointer(unowned, layout.first_item * layout.item_bytes)
        dtype = layout.dtype if layout.dtype is not None else NumPy().dtype(layout.type_name)
        return cupy.ndarray(
            layout.shape, dtype, pointer, tuple(stride * layout.item_bytes for stride in layout.strides)
        )

    def contiguous(self, array: Array) -> Any:
        return sys.modules["cupy"].ascontiguousarray(array.native)

    def has_same_bytes(self, a: Memory, b: Memory) -> bool:
        layout = Layout.of_scalars("cupy", "u8", (a.size,), a.device)
        return bool((self.view(a, layout) == self.view(b, layout)).all())


class Jax:
    """Its arrays are dense and never change, so a view is a copy."""

    def describe(self, value: Any) -> Array:
        array = _describe_dlpack(value.block_until_ready(), "jax")
        return replace(array, native=value, is_read_only=True)

    def allocate(self, size: int, device: int) -> Memory:
        if device == HOST:
            return NumPy().allocate(size, device)
        jax = importlib.import_module("jax")
        return self.describe(jax.numpy.ones(size, np.uint8, device=jax.devices("gpu")[device])).memory

    def view(self, memory: Memory, layout: Layout) -> Any:
        jax = importlib.import_module("jax")
        dtype = NumPy().dtype(layout.type_name)
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            # Without jax_enable_x64 it would cut the values to 32 bits, so NumPy holds them.
            words = replace(layout, type_name="uint32", item_bytes=4, shape=(memory.size // 4,), dtype=None).dense()
            return np.array(self.view(memory, words)).view(dtype).reshape(layout.shape)

        if memory.device == HOST or not memory.size:
            device = jax.devices("cpu")[0] if memory.device == HOST else jax.devices("gpu")[memory.device]
            return jax.device_put(NumPy().view(memory, layout).copy(), device).block_until_ready()
        items = jax.numpy.array(_DeviceBytes(memory), copy=True).view(dtype)
        return items.reshape(layout.shape).block_until_ready()

    def contiguous(self, array: Array) -> Any:
        return array.native.reshape(-1).reshape(array.layout.shape)

    def has_same_bytes(self, a: Memory, b: Memory) -> bool:
        return True


class _DeviceBytes:
    """JAX would take a Memory's __array_interface__ first, and read device memory on the host."""

    def __init__(self, memory: Memory) -> None:
        self.__cuda_array_interface__ = memory.__cuda_array_interface__


LIBRARIES: dict[str, NumPy | PyTorch | CuPy | Jax] = {
    "numpy": NumPy(),
    "torch": PyTorch(),
    "cupy": CuPy(),
    "jax": Jax(),
}
_ARRAY_CLASSES = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array"}


def _describe_dlpack(value: Any, library: str | None = None) -> Array:
    tensor, flags, capsule = _dlpack.export(value)
    if tensor.device_type not in _dlpack.HOST_DEVICE_TYPES + _dlpack.CUDA_DEVICE_TYPES:
        raise BadInput(f"it lies on a device of DLPack's type {tensor.device_type}, not on the host or a CUDA device")
    if (tensor.code, tensor.bits) not in _dlpack.TYPE_NAMES or tensor.lanes != 1:
        raise BadInput(f"its type (DLPack's code {tensor.code}, {tensor.bits} bits) is not supported")

    device = tensor.device_id if tensor.device_type in _dlpack.CUDA_DEVICE_TYPES else HOST
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else dense_strides(shape)
    name = _dlpack.TYPE_NAMES[tensor.code, tensor.bits]
    layout = Layout(library or default_library(device), name, tensor.bits // 8, shape, strides, device)

    array = _array_at((tensor.data or 0) + tensor.byte_offset, layout, None, (value, capsule))
    array = replace(array, is_copy=bool(flags & _dlpack.IS_COPIED), is_read_only=bool(flags & _dlpack.READ_ONLY))
    return array if layout.is_contiguous else replace(array, native=view(array.memory, layout))


def default_library(device: int) -> str:
    """Whose arrays stand in for those of a library that Lathe knows only through DLPack."""
    if device == HOST:
        return "numpy"
    return "cupy" if "cupy" in sys.modules else "torch"


def library_of(value: Any) -> str | None:
    if isinstance(value, np.ndarray):
        return "numpy"
    for name, array_class in _ARRAY_CLASSES.items():
        if isinstance(value, getattr(sys.modules.get(name), array_class, ())):
            return name
    return None


def is_random_key(value: Any) -> bool:
    """JAX's typed keys are arrays that show no memory."""
    jax = sys.modules.get("jax")
    return bool(jax and library_of(value) == "jax" and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def is_array(value: Any) -> bool:
    if value is None or isinstance(value, (str, bytes, type, np.generic)) or is_random_key(value):
        return False
    if library_of(value) or hasattr(value, "__dlpack__"):
        return True
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def is_plain_on_host(value: Any) -> bool:
    """Whether it is an array on the host whose values are surely there already."""
    torch = sys.modules.get("torch")
    return type(value) is np.ndarray or (torch is not None and type(value) is torch.Tensor and not value.is_cuda)


def describe(value: Any, name: str | None = None) -> Array:
    """`name` is the argument's, for the message if the value is not usable."""
    try:
        library = library_of(value)
        if library:
            return LIBRARIES[library].describe(value)
        if hasattr(value, "__dlpack__"):
            return _describe_dlpack(value)
        return LIBRARIES["numpy"].describe(value)
    except (ValueError, BufferError) as error:
        raise BadInput(f"{name}: {error}" if name else str(error)) from None


def describe_in_place(value: Any, name: str) -> Array:
    """For a kernel that writes the array's own memory or follows its strides, where a copy will not do."""
    array = describe(value, name)
    if array.is_copy:
        raise BadInput(
            f"{name}: a kernel cannot use this array in place, since it is byte-swapped, lazily conjugated or negated, "
            "exported as a copy, or has strides that are not whole elements; pass a plain copy"
        )
    return array


def view(memory: Memory, layout: Layout) -> Any:
    return LIBRARIES[layout.library].view(memory, layout)


def allocate(layout: Layout) -> Memory:
    return LIBRARIES[layout.library].allocate(layout.span_bytes, layout.device)


def has_same_bytes(layout: Layout, a: Memory, b: Memory) -> bool:
    return not a.size or LIBRARIES[layout.library].has_same_bytes(a, b)


def wait(device: int) -> None:
    """For the work of every stream."""
    if device != HOST:
        from . import _library

        _library.copy(device, [])


def common_device(arrays: dict[str, Array]) -> int:
    """The CUDA device that holds any of the arrays, or else the host."""
    holders = {array.layout.device: name for name, array in arrays.items() if array.layout.device != HOST}
    if len(holders) > 1:
        places = " and ".join(f"'{name}' on cuda:{device}" for device, name in holders.items())
        raise BadInput(f"the arrays lie on different devices: {places}")
    return next(iter(holders), HOST)


@dataclass(frozen=True)
class Strided:
    value: Any


def strided(array: Any) -> Strided:
    """Marks an array that is not contiguous as meant for a kernel that follows its strides by itself."""
    return Strided(array)
