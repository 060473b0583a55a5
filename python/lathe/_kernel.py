"""Plain launches of a kernel on the user's own arrays: no copy of device memory, no check and no timing."""

from __future__ import annotations

import math
import numbers
import operator
import os
import struct
import sys
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from . import _arrays, _library
from ._arrays import HOST, Array
from ._cases import CaseWriter, Source, as_source
from ._errors import BadInput
from ._kernel_arguments import STRUCT_CODES, accepts_scalar, array_for, pack, words

Shape = tuple[Any, ...]  # a grid, and perhaps a block and the bytes of dynamic shared memory
_MOST_KEPT_LAUNCHES = 4096


class _Loaded:
    """The kernel on one device."""

    def __init__(self, source: Source, device: str | None) -> None:
        building = {key: value for key, value in source.keys.items() if key not in ("reference", "expect")}
        for key in ("args", "let"):
            building[key] = {
                name: value for name, value in building.get(key, {}).items() if isinstance(value, (numbers.Real, str))
            }

        opened = _library.call("open_kernel", device=device, case=CaseWriter().write(Source(source.path, building)))
        self.handle: int = opened["handle"]
        self.name: str = opened["name"]
        self.device: int = opened["cuda_device"]
        self.block: tuple[int, ...] | None = tuple(opened["block"]) if opened["block"] else None
        self.parameters = [{**each, "name": each["name"] or str(i)} for i, each in enumerate(opened["parameters"])]
        weakref.finalize(self, _library.call, "close_kernel", kernel=self.handle).atexit = False


class Kernel:
    """A compiled kernel. kernel[grid, block] or kernel[grid, block, shared_bytes] is a callable that launches it."""

    def __init__(self, source: Source, device: str | None = None, for_launching: bool = True) -> None:
        self.source = source
        self._chosen_device = device
        self._first = _Loaded(source, device or _current_cuda_device(source))
        self._loaded = {self._first.device: self._first}
        self._launches: dict[Any, Launch] = {}

        self.name = self._first.name
        self.parameters: list[str] = [parameter["name"] for parameter in self._first.parameters]
        self.block = self._first.block
        """The block that the case or the tuned configuration gives, which kernel[grid] uses; or None."""

        self._torch: Any = sys.modules.get("torch") if for_launching else None
        self._operator = _define_operator(self) if self._torch else None
        self._is_compiling: Callable[[], bool] = self._torch.compiler.is_dynamo_compiling if self._torch else bool

    def __repr__(self) -> str:
        return f"<lathe.Kernel {self.name}({', '.join(each['declaration'] for each in self._first.parameters)})>"

    def __getitem__(self, shape: Any) -> Callable[..., None]:
        if self._is_compiling():
            return _TracedLaunch(self._operator, *self._complete(shape))
        try:
            return self._launches[shape].call
        except (KeyError, TypeError):
            pass

        launch = Launch(self, *self._complete(shape))
        if len(self._launches) >= _MOST_KEPT_LAUNCHES:
            self._launches.clear()
        if _is_hashable(shape):
            self._launches[shape] = launch
        return launch.call

    def _complete(self, shape: Any) -> tuple[list[Any], list[Any], Any]:
        parts = list(shape) if isinstance(shape, tuple) else [shape]
        if len(parts) == 1 and self.block is not None:
            parts.append(self.block)
        if len(parts) not in (2, 3):
            raise BadInput(f"write {self.name}[grid, block] or {self.name}[grid, block, shared_bytes]")

        # Python reads kernel[(4, 8)], where the block is left to its default, just as it reads kernel[4, 8].
        are_numbers = not any(isinstance(part, (tuple, list)) for part in parts)
        if are_numbers and self.block is not None and [parts[1], 1, 1] != [*self.block, 1, 1][:3]:
            raise BadInput(
                f"{self.name}{parts} may be one grid, since the kernel has a default block; write "
                f"{self.name}[{parts}] for that, or else the block as a list"
            )

        grid, block = (list(part) if isinstance(part, (tuple, list)) else [part] for part in parts[:2])
        return grid, block, parts[2] if len(parts) == 3 else 0

    def on(self, device: int) -> _Loaded:
        """The kernel for arrays on this device. Host arrays are copied to wherever it was first loaded."""
        if device == HOST:
            return self._first
        if self._first.device == HOST:
            raise BadInput(f"{self.name} runs through OpenCL, so it takes arrays on the host, not on cuda:{device}")
        if device not in self._loaded:
            self._loaded[device] = _Loaded(self.source, f"cuda:{device}")
        return self._loaded[device]


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _current_cuda_device(source: Source) -> str | None:
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized() or "LATHE_DEVICE" in os.environ or ".cl" in (source.path or ""):
        return None
    return f"cuda:{torch.cuda.current_device()}"


def _axes(name: str, axes: list[Any], least: int) -> list[int]:
    try:
        counts = [operator.index(axis) for axis in axes]
    except TypeError:
        counts = []
    if not 1 <= len(counts) <= 3 or not all(least <= count < 2**32 for count in counts):
        raise BadInput(f"{name}: expected one to three whole numbers from {least} up, not {axes}")
    return counts + [1] * (3 - len(counts))


def _current_stream(libraries: list[str | None], device: int) -> int:
    """Of the first of these libraries that has one, or else the legacy stream."""
    for library in libraries:
        if library == "torch":
            return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(device))
        if library == "cupy":
            cuda = sys.modules["cupy"].cuda
            with cuda.Device(device):
                return int(cuda.get_current_stream().ptr)
    return 0


def _has_started_cuda(library: str) -> bool:
    if library not in sys.modules:
        return False
    return library != "torch" or sys.modules["torch"].cuda.is_initialized()


def _is_capturing_graph(libraries: list[str | None]) -> bool:
    if "torch" in libraries and sys.modules["torch"].cuda.is_current_stream_capturing():
        return True
    if "cupy" in libraries:
        stream = sys.modules["cupy"].cuda.get_current_stream()
        return bool(stream.ptr and stream.is_capturing())
    return False


class Launch:
    """A kernel with a launch shape."""

    def __init__(self, kernel: Kernel, grid: list[Any], block: list[Any], shared_bytes: Any) -> None:
        self._kernel = kernel
        self._grid, self._block = _axes("grid", grid, 0), _axes("block", block, 1)
        self._shared_bytes = _axes("shared_bytes", [shared_bytes], 0)[0]

        fast_path = _fast_path(kernel._first, self._header, self.launch) if math.prod(self._grid) else None
        self.call: Callable[..., None] = fast_path or (lambda *arguments: self.launch(*arguments))
        self.call.__name__ = kernel.name
        # To `check` and `compare` this is the kernel itself.
        shape = {"grid": self._grid, "block": self._block, "shared": self._shared_bytes or None}
        vars(self.call)["source"] = kernel.source.with_keys(shape)

    def _header(self, loaded: _Loaded) -> bytes:
        return words(loaded.handle, *self._grid, *self._block, self._shared_bytes)

    def launch(self, *arguments: Any) -> None:
        torch = self._kernel._torch
        if (
            torch and getattr(torch.compiler, "is_exporting", bool)()
        ):  # which runs this code, on tensors that have no memory
            _TracedLaunch(self._kernel._operator, self._grid, self._block, self._shared_bytes)(*arguments)
            return

        parameters = self._kernel._first.parameters
        if len(arguments) != len(parameters):
            names = ", ".join(self._kernel.parameters)
            raise BadInput(f"{self._kernel.name} takes {len(parameters)} arguments ({names}), not {len(arguments)}")

        arrays = {
            parameter["name"]: array_for(parameter, value)
            for parameter, value in zip(parameters, arguments)
            if parameter["kind"] == "pointer" and not parameter["is_local"] and value is not None
        }
        loaded = self._kernel.on(_arrays.common_device(arrays))
        on_device = [array for array in arrays.values() if array.layout.device != HOST]
        for name, array in arrays.items():
            if on_device and array.layout.device == HOST:
                raise BadInput(f"{name}: the array is on the host, and others are on cuda:{loaded.device}")

        body = b"".join(_slot(each, value, arrays.get(each["name"])) for each, value in zip(parameters, arguments))
        if not math.prod(self._grid):
            return
        if on_device:
            self._launch_on_device(loaded, on_device, body)
        else:
            _library.raise_if(_library.launch_and_wait(self._header(loaded) + words(0) + body))

    def _launch_on_device(self, loaded: _Loaded, arrays: list[Array], body: bytes) -> None:
        libraries = [_arrays.library_of(array.memory.owner) for array in arrays]
        is_foreign = any(library not in ("torch", "cupy") for library in libraries)
        stand_in = _arrays.default_library(loaded.device)
        if is_foreign and _has_started_cuda(stand_in):
            libraries.append(stand_in)

        # Any other library fills, reads and frees its arrays on a stream that cannot be asked for.
        waits = is_foreign and not _is_capturing_graph(libraries)
        if waits:
            _arrays.wait(loaded.device)
        stream = _current_stream(libraries, loaded.device)
        _library.raise_if(_library.launch(self._header(loaded) + words(stream) + body))
        if waits:
            _arrays.wait(loaded.device)


def _slot(parameter: Mapping[str, Any], value: Any, array: Array | None) -> bytes:
    """An argument as lathe_py_launch reads it."""
    if parameter["kind"] != "pointer":
        packed = pack(parameter, value, parameter["name"])
        return packed + bytes(-len(packed) % 8)

    if parameter["is_local"]:
        if not isinstance(value, numbers.Integral) or int(value) < 1:
            raise BadInput(f"{parameter['name']}: a __local parameter takes its count of elements")
        return words(int(value) * max(parameter["element"]["size_bytes"], 1), 0, 0)
    if array is None or not array.memory.size:
        return words(0, 0, 0)
    if array.layout.device != HOST:
        return words(array.address, 0, 0)
    return words(array.address, array.memory.address, array.memory.size)


# What the fast path asks of an array `a` of each library; then its address, and the current stream.
_FAST_ARRAYS = {
    "torch": ("type({a}) in classes and {a}.dtype in {types} and {a}.get_device() == device and {a}.is_contiguous() and not {a}.is_neg()", "{a}.data_ptr()", "stream(device)"),
    "cupy": ("type({a}) is cupy_array and {a}.dtype in {types} and {a}.data.device_id == device and {a}._c_contiguous", "{a}.data.ptr", "cupy_stream(device).ptr"),
}  # fmt: skip


def _fast_path(loaded: _Loaded, header: Callable[[_Loaded], bytes], slow_path: Callable[..., None]) -> Any:
    """A function written for this signature, for the usual launch: numbers, and contiguous arrays on the device.

    A loop over the parameters would cost more than the driver's own launch. Whatever is unusual takes the slow path,
    which also explains what is wrong.
    """
    maker = vars(loaded).get("make_fast_path") or _compile_fast_path(loaded)
    vars(loaded)["make_fast_path"] = maker
    return maker and maker(header(loaded), slow_path)


def _compile_fast_path(loaded: _Loaded) -> Any:
    pointers = [i for i, each in enumerate(loaded.parameters) if each["kind"] == "pointer"]
    others = [each for each in loaded.parameters if each["kind"] != "pointer"]
    libraries = [name for name in _FAST_ARRAYS if name in sys.modules]
    if loaded.device == HOST or not pointers or not libraries:
        return None
    if not all(each["kind"] == "scalar" and each["scalar"] in STRUCT_CODES for each in others):
        return None

    layout = "<64sQ"
    for each in loaded.parameters:
        layout += "Q16x" if each["kind"] == "pointer" else f"{STRUCT_CODES[each['scalar']]}{8 - each['size_bytes']}x"
    scope: dict[str, Any] = {"pack": struct.Struct(layout).pack, "launch": _library.launch, "device": loaded.device}
    scope.update(raise_if=_library.raise_if, Unusual=(struct.error, OverflowError, TypeError))
    if "torch" in libraries:
        torch = sys.modules["torch"]
        scope.update(classes=(torch.Tensor, torch.nn.Parameter), stream=torch._C._cuda_getCurrentRawStream)
    if "cupy" in libraries:
        scope.update(cupy_array=sys.modules["cupy"].ndarray, cupy_stream=sys.modules["cupy"].cuda.get_current_stream)

    names = [f"a{i}" for i in range(len(loaded.parameters))]
    branches = ""
    for library in libraries:
        test, address, stream = _FAST_ARRAYS[library]
        for i in pointers:
            scope[f"{library}_types{i}"] = _accepted_types(library, loaded.parameters[i])
        tests = " and ".join(test.format(a=names[i], types=f"{library}_types{i}") for i in pointers)
        values = ", ".join(address.format(a=name) if i in pointers else name for i, name in enumerate(names))
        branches += f"""
            if {tests}:
                problem = launch(pack(header, {stream}, {values}))
                return problem and raise_if(problem)"""

    exec(
        f"""
def make(header, slow_path):
    def call(*arguments):
        try:
            {", ".join(names)}, = arguments{branches}
        except (ValueError, *Unusual):
            pass
        slow_path(*arguments)
    return call
""",
        scope,
    )
    return scope["make"]


def _accepted_types(library: str, parameter: Mapping[str, Any]) -> frozenset[Any]:
    names = [name for name, scalar in _arrays.SCALARS.items() if accepts_scalar(parameter, scalar)]
    if library == "torch":
        # A complex tensor may be conjugated lazily, which only the slow path sees.
        return frozenset(getattr(sys.modules["torch"], name, None) for name in names if "complex" not in name)
    return frozenset(
        sys.modules["numpy"].dtype(name) for name in names if _arrays.SCALARS[name] not in _arrays.NOT_IN_NUMPY
    )


class _TracedLaunch:
    """What torch.compile sees of a launch: a call of the kernel's custom operator."""

    def __init__(self, operator: Any, grid: list[Any], block: list[Any], shared_bytes: Any) -> None:
        self.operator, self.grid, self.block, self.shared_bytes = operator, grid, block, shared_bytes

    def __call__(self, *arguments: Any) -> None:
        if self.operator is None:
            raise BadInput("under torch.compile a kernel's parameters must be pointers and numbers")
        self.operator(*arguments, self.grid, self.block, self.shared_bytes)


def _schema_type(index: int, parameter: Mapping[str, Any]) -> str | None:
    if parameter["kind"] == "pointer" and not parameter["is_local"]:
        return "Tensor?" if parameter["element"]["const"] else f"Tensor(a{index}!)?"
    if parameter["kind"] not in ("scalar", "enum"):
        return None
    if parameter["scalar"] == "bool":
        return "bool"
    return "float" if parameter["scalar"] in _arrays.FLOAT_BYTES else "SymInt"


def _define_operator(kernel: Kernel) -> Any:
    """The operator torch.ops.lathe.kernel_N, which writes the tensors whose pointers are not const."""
    torch = sys.modules["torch"]
    types = [_schema_type(index, each) for index, each in enumerate(kernel._first.parameters)]
    if None in types:
        return None

    def launch(*arguments: Any) -> None:
        *own, grid, block, shared_bytes = arguments
        kernel[tuple(grid), tuple(block), shared_bytes](*own)

    name = f"kernel_{kernel._first.handle:x}"
    parameters = [f"{kind} argument{index}" for index, kind in enumerate(types)]
    schema = f"({', '.join([*parameters, 'SymInt[] grid', 'SymInt[] block', 'SymInt shared_bytes'])}) -> ()"
    keeps_strides = getattr(torch.Tag, "needs_exact_strides", None) or torch.Tag.needs_fixed_stride_order  # before 2.8
    torch.library.define(f"lathe::{name}", schema, tags=(keeps_strides,))
    torch.library.impl(f"lathe::{name}", ("cpu", "cuda"), launch)
    torch.library.register_fake(f"lathe::{name}", lambda *arguments: None)
    return getattr(torch.ops.lathe, name).default


def kernel(source: Any, name: str | None = None, /, *, device: str | None = None, **keys: Any) -> Kernel:
    """Compiles a kernel of a .cu or .cl file. The keywords are a case's keys, such as `defines`.

    `source` may also be a case file, such as `lathe tune --save-case` writes, or the result of lathe.tune. The kernel
    then has that configuration's macros, and its block as a default.
    """
    found = as_source(source)
    if found is None:
        raise BadInput(f"source: expected the path of a source or a case, not {type(source).__name__}")
    return Kernel(found.with_keys({**keys, "kernel": name} if name else keys), device)
