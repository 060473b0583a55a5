"""Calls a user's function for Lathe: as the value of a buffer, or as a reference.

The folder given holds request.json and the buffers as 0.npy, 1.npy and so on. The answers go to one file in it,
and the names of the files that the function read to another.
"""

from __future__ import annotations

import inspect
import io
import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable

try:
    import numpy as np
except ImportError:
    sys.exit(f"{sys.executable} has no NumPy; install it, or set LATHE_PYTHON to a Python that has it")

STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


class Reads:
    """Notes the files and folders that the answer depends on, from the interpreter's audit events."""

    # What these fetch passes no event that names a file.
    UNSEEN_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "socket.connect", "sqlite3.connect"}
    NATIVE_READERS = {"h5py", "tables", "netCDF4", "safetensors", "pyarrow", "polars", "cv2", "onnxruntime", "tensorflow"}

    def __init__(self) -> None:
        self.opened: set[str] = set()
        self.saw_everything = True
        sys.addaudithook(self.notice)

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        if event in self.UNSEEN_EVENTS:
            self.saw_everything &= self.is_importing_a_library()
        elif event == "open" and args[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            return
        elif event in ("open", "os.listdir", "os.scandir") and not isinstance(args[0], int):
            if "importlib._bootstrap" not in sys._getframe(1).f_code.co_filename:  # modules are listed at the end
                self.opened.add(os.path.abspath(os.fsdecode(args[0] or ".")))

    @staticmethod
    def is_importing_a_library() -> bool:
        return any(frame.f_code.co_name == "<module>" and is_installed(frame.f_code.co_filename)
                   for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_filename != __file__)

    def save(self, folder: Path, own_file: str) -> None:
        modules = {name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if inspect.ismodule(module)}
        # A package's first file stands for all of it.
        paths = {file for name, file in modules.items() if file and not ("." in name and is_installed(file))}
        paths |= {path for path in self.opened if not is_installed(path) and not path.startswith(("/proc/", "/sys/"))}
        paths = {path for path in paths if not is_standard(path) and path != os.path.abspath(own_file)}
        (folder / "reads").write_bytes(b"".join(os.fsencode(path) + b"\0" for path in sorted(paths)))
        if self.saw_everything and not self.NATIVE_READERS & modules.keys():
            (folder / "repeatable").touch()


def is_in_package(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def is_standard(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) and not is_in_package(path)


def is_installed(path: str) -> bool:
    return is_in_package(path) or is_standard(path)


def find_function(file: str, name: str | None) -> Callable[..., Any]:
    sys.path.insert(0, str(Path(file).resolve().parent))
    own = {key: value for key, value in runpy.run_path(file, run_name="lathe_case").items() if callable(value)}
    public = [key for key, value in own.items() if getattr(value, "__module__", "") == "lathe_case" and key[0] != "_"]
    name = name or (public[0] if len(public) == 1 else "reference")
    if name not in own:
        sys.exit(f"it has no function '{name}'; name one as {file}:FUNCTION, of: {', '.join(public)}")
    return own[name]


def bind(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    """Picks the values that the function names; an annotation of torch.Tensor gets a tensor over the same memory."""
    bound = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            bound = {**values, **bound}
        elif name in values:
            bound[name] = values[name]
            if "Tensor" in str(parameter.annotation) and isinstance(values[name], np.ndarray):
                bound[name] = __import__("torch").from_numpy(values[name])
        elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL:
            sys.exit(f"its parameter '{name}' is none of the case's names: {', '.join(values)}")
    return bound


def to_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) or "float8" in str(value.dtype) else value
    return np.ascontiguousarray(value)


def name_answers(returned: Any, buffers: list[dict[str, Any]], homes: dict[str, str], bound: dict[str, Any]) -> dict[str, Any]:
    """By the case's own names. `homes` leads to those from the names that the function knows its buffers by."""
    writable = [buffer["name"] for buffer in buffers if buffer["is_writable"]]
    taken = {homes[name] for name in bound if name in homes}
    if isinstance(returned, dict):
        return {homes.get(name, name): value for name, value in returned.items()} or sys.exit("it returns an empty dict")
    if returned is None:
        answers = {buffer["name"]: buffer["array"] for buffer in buffers if buffer["is_writable"] and buffer["name"] in taken}
        return answers or sys.exit("it returns nothing, and takes no buffer that the kernel writes")
    arrays = list(returned) if isinstance(returned, tuple) else [returned]
    outputs = [buffer["name"] for buffer in buffers if buffer["is_writable"] and buffer["is_output"]]
    for names in (outputs, writable, [name for name in writable if name not in taken]):
        if len(names) == len(arrays):
            return dict(zip(names, arrays))
    sys.exit(f"it returns {len(arrays)} array(s), and the kernel may write {', '.join(writable) or 'none'}; "
             "return a dict by name, or mark the outputs with out:N")


def read_scalars(scalars: dict[str, list[str]]) -> dict[str, Any]:
    """By their whole names; and p.x is also the member x of p."""
    values = {name: int(text) if kind == "int" else float.fromhex(text) for name, (kind, text) in scalars.items()}
    for name in scalars:
        *wholes, member = name.split(".")
        members = values
        for whole in wholes:
            members = vars(members.setdefault(whole, SimpleNamespace()))
        members[member] = values[name]
    return values


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    values = read_scalars(request["scalars"])
    buffers = [{**buffer, "array": np.load(folder / f"{index}.npy")} for index, buffer in enumerate(request["buffers"])]
    homes = {}
    for name, (index, offset_bytes) in request["pointers"].items():
        buffer, homes[name] = buffers[index], buffers[index]["name"]
        first = offset_bytes * buffer["array"].size // max(buffer["bytes"], 1)  # narrow floats come widened
        values[name] = buffer["array"].reshape(-1)[first:] if first else buffer["array"]
    np.random.seed(request["seed"])
    reads = Reads()
    try:
        function = find_function(request["file"], request["function"])
        bound = bind(function, {"seed": request["seed"], **values})
        for name in request["required"]:
            if name not in bound:
                sys.exit(f"it has no parameter '{name}'")
        returned = function(**bound)
    except Exception as error:  # the user's own frames are all that matter
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__ and "runpy" not in f.filename]
        sys.exit("".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error)))
    if not buffers and returned is None:
        sys.exit("it returns no array")
    answers = name_answers(returned, buffers, homes, bound) if buffers else {"value": returned}
    with open(folder / "answers", "wb") as file:
        for name, value in answers.items():
            npy = io.BytesIO()
            np.save(npy, to_array(value), allow_pickle=False)
            file.write(name.encode() + b"\0" + npy.tell().to_bytes(8, "little"))
            file.write(npy.getbuffer())
    reads.save(folder, request["file"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
