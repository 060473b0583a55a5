"""The search for a kernel's or a callable's fastest configuration."""

from __future__ import annotations

import html
import inspect
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _library
from ._cases import CaseWriter, Source
from ._errors import BadInput
from ._kernel import Kernel
from ._problems import callable_entry, choice_text, kernel_entry
from ._results import Record, Table, format_duration
from ._running import resolve
from ._session import Session, device_name

_SEARCH_KEYS = ("params", "restrict", "metrics", "minimize", "maximize", "strategy", "evaluations", "seconds", "target")


class Tuning(Record):
    """What a search found. Its members are those of `lathe tune --json`."""

    def __init__(self, reply: Mapping[str, Any], choices: Mapping[str, list[Any]], source: Source | None) -> None:
        super().__init__(reply["result"])
        self._table = str(reply["table"])
        self._choices = choices
        self.source = source
        """The best configuration as a case, which lathe.kernel and lathe.run take in place of a file."""

    def _configuration(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """With the very values that the user listed."""
        listed = {name: {choice_text(each): each for each in choices} for name, choices in self._choices.items()}
        return {name: listed.get(name, {}).get(choice_text(value), value) for name, value in values.items()}

    @property
    def ok(self) -> bool:
        return bool(self["status"] == "ok")

    @property
    def best(self) -> dict[str, Any]:
        return self._configuration(self["best"])

    def _built_source(self) -> Source:
        if self.source is None:
            raise BadInput("a callable has no case or kernel; call it with the values in `best`")
        return self.source

    def kernel(self, device: str | None = None) -> Kernel:
        """The kernel, built with the best configuration."""
        return Kernel(self._built_source(), device)

    def save_case(self, path: str | os.PathLike[str]) -> None:
        """The best configuration, without the arrays and callables that were given from Python."""
        source = self._built_source()
        keys = {key: value for key, value in source.keys.items() if not callable(value)}
        for key in keys.keys() & {"args", "let", "expect"}:
            keys[key] = {name: value for name, value in keys[key].items() if isinstance(value, str)}
        _library.call("write_case", case=CaseWriter().write(Source(source.path, keys)), path=os.fspath(path))

    def to_records(self) -> list[dict[str, Any]]:
        """A flat row for each configuration, in the order tried, for pandas.DataFrame."""
        rows = []
        for entry in self["results"]:
            figures = {name: value for name, value in entry.items() if not isinstance(value, (dict, list))}
            rows.append({**self._configuration(entry["configuration"]), **figures, **entry.get("metrics", {})})
        return rows

    def __str__(self) -> str:
        return self._table.rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = Table((*self["best"], "time"))
        timed = sorted((entry for entry in self["results"] if "median_ns" in entry), key=lambda each: each["median_ns"])
        for entry in timed[:20]:
            values = [str(value) for value in entry["configuration"].values()]
            table.add((*values, format_duration(entry["median_ns"])), entry["median_ns"])
        return f"{table.as_html()}<details><summary>Summary</summary><pre>{html.escape(str(self))}</pre></details>"


def _best_source(exported: Mapping[str, Any], given: Source, served_names: Mapping[str, Sequence[str]]) -> Source:
    """The library's best case, with Python's own objects back in their places."""
    keys = {key: value for key, value in exported.items() if key != "lathe"}
    for key, names in served_names.items():
        keys[key] = {**keys[key], **{name: given.keys[key][name] for name in names}}
    if callable(given.keys.get("reference")):
        keys["reference"] = given.keys["reference"]
    path = keys.pop("source") if isinstance(keys.get("source"), str) else None
    return Source(path, keys)


def _mention_parameters(case_keys: dict[str, Any], reference: Any, names: Sequence[str]) -> None:
    """A reference runs again only for the parameters that it mentions, and a callable has no text to mention them in."""
    if not callable(reference) or not isinstance(case_keys.get("reference"), str):
        return

    parameters = inspect.signature(reference).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    taken = [name for name in names if name.isidentifier() and (takes_all or name in parameters)]
    case_keys["reference"] = {"source": case_keys["reference"], "let": {f"{name}_is_taken": name for name in taken}}


def _listed(values: Any) -> list[Any]:
    """A parameter's values. A single one needs no list around it."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, Iterable) and not isinstance(values, (str, Mapping)):
        return list(values)
    return [values]


def tune(
    source: Any,
    /,
    *,
    device: str | None = None,
    devices: str | Sequence[str] = (),
    jobs: int = 0,
    log: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    **keys: Any,
) -> Tuning:
    """Searches `params` for the fastest configuration that is right, as `lathe tune` does.

    `source` and the keywords are those of `run`, and the keys of a case's `tune`. A callable or a Triton kernel gets the
    parameters as keywords. If no configuration works, this raises what the first one's failure would.
    """
    search = {**keys.pop("tune", {}), **{key: keys.pop(key) for key in _SEARCH_KEYS if key in keys}}
    params = search.get("params", {})
    if not isinstance(params, Mapping):
        raise BadInput(f"params: expected a dict from names to lists of values, not {type(params).__name__}")

    choices = {name: _listed(values) for name, values in params.items()}
    for name in (name for name, values in choices.items() if not values):
        raise BadInput(f"params: '{name}' has no values")
    if params:
        search["params"] = {name: [choice_text(value) for value in choices[name]] for name in params}

    subject = resolve(source, keys, "source")
    with Session() as session:
        if isinstance(subject, Source):
            entry = kernel_entry(session, subject.with_keys({"tune": search}))
        else:
            entry = callable_entry(session, subject, {**keys, "tune": search}, choices)

        case_keys = entry.case["keys"]
        del case_keys["output"]
        served = {
            key: [name for name, text in case_keys.get(key, {}).items() if session.server.path in text]
            for key in ("args", "let", "expect")
        }
        if log is not None and (entry.host or any(served.values()) or callable(keys.get("reference"))):
            raise BadInput("log: a search over Python's own arrays or callables cannot be resumed, so it keeps no log")
        _mention_parameters(case_keys, keys.get("reference"), list(params))

        chosen = [] if isinstance(devices, str) else list(devices)
        first = device or (None if str(case_keys.get("source", "")).endswith(".cl") else device_name(entry.device))
        reply = session.call(
            "tune",
            None,
            case=entry.case,
            devices=chosen or ([first] if first else []),
            takes_all_devices=devices == "all",
            jobs=jobs,
            log=log and os.fspath(log),
            fresh=fresh,
        )

    for message in reply["warnings"]:
        warnings.warn(message, stacklevel=2)
    best = (
        _best_source(reply["best_case"], subject, {key: names for key, names in served.items() if names})
        if isinstance(subject, Source)
        else None
    )
    return Tuning(reply, choices, best)
