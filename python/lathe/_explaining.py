"""explain."""

from __future__ import annotations

import html
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _library
from ._capturing import capture
from ._cases import Source
from ._errors import BadInput
from ._problems import is_triton_kernel, kernel_entry
from ._results import Record, Result
from ._running import resolve
from ._session import Session, device_name


class Explanation(Record):
    """What limits a kernel and why, with the members that docs/explain.md lists."""

    status: str
    limit: str | None
    causes: list[Record]

    @property
    def result(self) -> Result:
        """Its checks, and on a GPU its time."""
        return Result(self["result"])

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    def to_html(self) -> str:
        """The page of `lathe explain --html`."""
        return str(_library.call("show_explanation", explanation=dict(self), as_page=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a page if the name ends in .html, and otherwise as JSON."""
        if Path(path).suffix.lower() in (".html", ".htm"):
            Path(path).write_text(self.to_html(), encoding="utf-8")
        else:
            _library.call("write_json", path=os.fspath(path), value=dict(self))

    def __str__(self) -> str:
        text = str(_library.call("show_explanation", explanation=dict(self)))
        return f"{text}{self.result.problem or ''}".rstrip()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook."""
        return f'<iframe sandbox srcdoc="{html.escape(self.to_html())}" width="100%" height="700"></iframe>'


def _explain_kernel(source: Source, device: str | None, **request: bool) -> Explanation:
    with Session() as session:
        entry = kernel_entry(session, source)
        uses_opencl = str(entry.case["keys"].get("source", "")).partition(":")[0].endswith(".cl")
        home = None if uses_opencl else device_name(entry.device)
        explanation = Explanation(session.run(device or home, False, "explain", case=entry.case, **request))

    if explanation.status in ("bad-input", "compile-failed"):
        explanation.result.raise_for_status()
    return explanation


def _explain_call(function: Callable[[], Any], device: str | None, **request: bool) -> Explanation:
    function()  # compiling and autotuning stay out of the capture
    with tempfile.TemporaryDirectory(prefix="lathe-") as folder:
        with capture(into=folder, step=True) as captured:
            function()
        return _explain_kernel(Source(str(captured.cases[0] / "case.yaml")), device, **request)


def explain(
    source: Any, /, *, device: str | None = None, time_anyway: bool = False, always_check: bool = False, **keys: Any
) -> Explanation:
    """Says what limits a kernel, why, and what to change, as `lathe explain` does. The keywords are those of `run`.

    `source` may also be a function without arguments that launches kernels on an NVIDIA GPU, such as
    `lambda: triton_kernel[grid](x, y)`. It is called twice, and the second call is captured.
    """
    subject = resolve(source, keys, "source")
    if isinstance(subject, Source):
        return _explain_kernel(subject, device, time_anyway=time_anyway, always_check=always_check)

    if keys or is_triton_kernel(subject):
        raise BadInput("source: give a function without arguments, such as lambda: kernel[grid](x, y), and no keys")
    return _explain_call(subject, device, time_anyway=time_anyway, always_check=always_check)
