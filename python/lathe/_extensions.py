"""Sources that bind their functions to Python with PyTorch's extension headers."""

from __future__ import annotations

import hashlib
import importlib
import os
import re
from collections.abc import Mapping
from typing import Any

from ._calls import Function
from ._cases import Source, macro_text
from ._errors import BadInput, CompileFailed

_BUILD_KEYS = ("kernel", "defines", "include_dirs", "options")
_LAUNCH_KEYS = ("block", "grid", "overall", "launches", "host")


def _split(source: Source) -> tuple[str, str | None]:
    path, _, function = re.fullmatch(r"(.*?)(:(\w+))?", source.path or "", re.DOTALL).groups()  # type: ignore[union-attr]
    return path, source.keys.get("kernel", function)


def is_meant(source: Source) -> bool:
    """Whether the user means the function that the file binds. With a launch shape, they mean one of its kernels."""
    path, _ = _split(source)
    if not path.endswith((".cu", ".cpp", ".cc")) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b"PYBIND11_MODULE" in file.read() and not any(key in source.keys for key in _LAUNCH_KEYS)


def without_build_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key not in _BUILD_KEYS}


def build(paths: list[str], flags: list[str], cuda_flags: list[str], link_flags: list[str], folder: Any = None) -> Any:
    """The module, built in the folder or else in PyTorch's cache, where a changed source or header is built again."""
    cpp_extension = importlib.import_module("torch.utils.cpp_extension")
    name = (
        "lathe_"
        + hashlib.sha256(
            repr(([os.path.abspath(path) for path in paths], flags, cuda_flags, link_flags)).encode()
        ).hexdigest()[:16]
    )
    try:
        return cpp_extension.load(
            name,
            paths,
            extra_cflags=flags,
            extra_cuda_cflags=cuda_flags,
            extra_ldflags=link_flags,
            build_directory=folder and str(folder),
        )
    except RuntimeError as error:
        raise CompileFailed(str(error)) from None


def load(source: Source) -> Function:
    path, wanted = _split(source)
    flags = [f"-D{name}={macro_text(value, name)}" for name, value in source.keys.get("defines", {}).items()]
    flags += [f"-I{os.path.abspath(folder)}" for folder in source.keys.get("include_dirs", ())]
    module = build([path], ["-O3", *flags], ["-O3", *flags, *source.keys.get("options", ())], [])

    names = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
    name = wanted or (names[0] if len(names) == 1 else "forward")
    if name not in names:
        raise BadInput(f"{path} binds no function '{name}'; name one as {path}:FUNCTION, of: {', '.join(names)}")
    function: Function = getattr(module, name)
    return function
