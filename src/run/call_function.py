"""Calls a user's function for Lathe: as the value of a buffer, or as a reference.

The folder given holds request.json and the buffers as 0.npy, 1.npy and so on. The answers go to one file in it.
"""

from __future__ import annotations

import inspect
import io
import json
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any, Callable

try:
    import numpy as np
except ImportError:
    sys.exit(f"{sys.executable} has no NumPy; install it, or set LATHE_PYTHON to a Python that has it")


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


def name_answers(returned: Any, buffers: list[dict[str, Any]], bound: dict[str, Any]) -> dict[str, Any]:
    writable = [buffer["name"] for buffer in buffers if buffer["is_writable"]]
    if isinstance(returned, dict):
        return returned
    if returned is None:
        answers = {name: bound[name] for name in writable if name in bound}
        return answers or sys.exit("it returns nothing, and takes no buffer that the kernel writes")
    arrays = list(returned) if isinstance(returned, tuple) else [returned]
    outputs = [buffer["name"] for buffer in buffers if buffer["is_writable"] and buffer["is_output"]]
    for names in (outputs, writable, [name for name in writable if name not in bound]):
        if len(names) == len(arrays):
            return dict(zip(names, arrays))
    sys.exit(f"it returns {len(arrays)} array(s), and the kernel may write {', '.join(writable) or 'none'}; "
             "return a dict by name, or mark the outputs with out:N")


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    values = {name: int(text) if kind == "int" else float.fromhex(text)
              for name, (kind, text) in request["scalars"].items()}
    for index, buffer in enumerate(request["buffers"]):
        values[buffer["name"]] = np.load(folder / f"{index}.npy")
    np.random.seed(request["seed"])
    try:
        function = find_function(request["file"], request["function"])
        bound = bind(function, {"seed": request["seed"], **values})
        returned = function(**bound)
    except Exception as error:  # the user's own frames are all that matter
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__ and "runpy" not in f.filename]
        sys.exit("".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error)))
    if not request["buffers"] and returned is None:
        sys.exit("it returns no array")
    answers = name_answers(returned, request["buffers"], bound) if request["buffers"] else {"value": returned}
    with open(folder / "answers", "wb") as file:
        for name, value in answers.items():
            npy = io.BytesIO()
            np.save(npy, to_array(value), allow_pickle=False)
            file.write(name.encode() + b"\0" + npy.tell().to_bytes(8, "little"))
            file.write(npy.getbuffer())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
