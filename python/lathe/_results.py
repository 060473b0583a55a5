"""Results as objects, with the names that docs/results.md gives their JSON."""

from __future__ import annotations

import html
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _library
from ._errors import BY_STATUS


class Record(Mapping[str, Any]):
    """A JSON object whose members are also attributes."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        self.__dict__["_members"] = members

    def __getitem__(self, name: str) -> Any:
        return self.__dict__["_members"][name]

    def __iter__(self) -> Iterator[str]:
        yield from self.__dict__["_members"]

    def __len__(self) -> int:
        return len(self.__dict__["_members"])

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_members", ()):
            raise AttributeError(f"{type(self).__name__} has no '{name}'")
        return _with_attributes(self[name])

    def __repr__(self) -> str:
        return repr(dict(self))


def _with_attributes(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_attributes(item) for item in value]
    return Record(value) if isinstance(value, dict) else value


class Finding(Record):
    kind: str
    severity: str
    argument: str | None
    message: str


class Timing(Record):
    median_ns: float
    min_ns: float
    max_ns: float
    samples_ns: list[int]
    spread: float
    method: str
    cache: str
    stable: bool


@dataclass(frozen=True)
class Ratio:
    """A ratio of times, and its 99% interval."""

    value: float
    low: float
    high: float
    significant: bool

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.3g}x ({self.low:.3g} to {self.high:.3g})"


def time_ratio(before: Mapping[str, Any], after: Mapping[str, Any], are_paired: bool) -> Ratio:
    """The time of `after` over that of `before`, two results."""
    ratio = _library.call("ratio", a=dict(before), b=dict(after), are_paired=are_paired)
    high = float("inf") if ratio["high"] is None else ratio["high"]
    return Ratio(ratio["value"], ratio["low"], high, ratio["significant"])


def format_duration(duration_ns: float) -> str:
    return str(_library.call("format_duration", duration_ns=duration_ns))


@dataclass
class Table:
    """Rows of text, each perhaps with a length that a notebook draws as a bar."""

    heading: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    bars: list[float | None] = field(default_factory=list)

    def add(self, cells: Sequence[str], bar: float | None = None) -> None:
        self.rows.append(cells)
        self.bars.append(bar)

    def as_text(self) -> str:
        lines = [self.heading, *self.rows]
        widths = [max(len(line[column]) for line in lines) for column in range(len(self.heading))]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def as_html(self) -> str:
        longest = max((bar for bar in self.bars if bar), default=1)
        lines = ["<tr>" + "".join(f"<th>{html.escape(cell)}</th>" for cell in self.heading) + "<th></th></tr>"]
        for row, bar in zip(self.rows, self.bars):
            cells = "".join(f'<td style="text-align:left">{html.escape(cell)}</td>' for cell in row)
            drawn = f'<svg width="200" height="12"><rect width="{200 * (bar or 0) / longest:.1f}" height="12" fill="#0077bb"/></svg>'
            lines.append(f"<tr>{cells}<td>{drawn}</td></tr>")
        return f"<table>{''.join(lines)}</table>"


class Result(Record):
    """The checks and the time of one kernel or callable."""

    status: str

    def __init__(self, members: Mapping[str, Any], outputs: Mapping[str, Any] = {}, printed: str = "") -> None:
        super().__init__(members)
        self.outputs = dict(outputs)
        self.printed = printed
        self.exception: Exception | None = None

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def findings(self) -> list[Finding]:
        return [Finding(finding) for finding in self.get("findings", ())]

    @property
    def time(self) -> Timing | None:
        """None after a failure."""
        return Timing(self["time"]) if "time" in self else None

    @property
    def error(self) -> str | None:
        return self.get("error")

    @property
    def problem(self) -> str | None:
        """The error, or else what the failed checks found."""
        failures = [f"{each.kind}: {each.message}" for each in self.findings if each.severity == "error"]
        return self.error or "\n".join(failures) or None

    def raise_for_status(self) -> Result:
        if not self.ok:
            raise BY_STATUS[self.status](self.problem or self.status, self) from self.exception
        return self

    def to_json(self) -> str:
        return json.dumps(dict(self), indent=2)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As `lathe run --json` does, so that `lathe compare` reads it."""
        _library.call("write_json", path=os.fspath(path), value=dict(self))

    def to_records(self) -> list[dict[str, Any]]:
        """One flat row, for pandas.DataFrame."""
        time = {name: value for name, value in self.get("time", {}).items() if name != "samples_ns"}
        device = self.get("device") or {}
        row = {"kernel": self.get("kernel"), "device": device.get("name"), "status": self.status, "ok": self.ok}
        return [{**row, "problem": self.problem, "median_ns": None, **time}]

    def __str__(self) -> str:
        return str(_library.call("summary", result=dict(self))).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """The summary, and each sample in the order taken."""
        samples = self.time.samples_ns if self.time else []
        points = " ".join(
            f"{400 * i / len(samples):.1f},{42 - 40 * ns / max(*samples, 1):.1f}" for i, ns in enumerate(samples)
        )
        drawn = f'<svg width="400" height="44"><polyline points="{points}" fill="none" stroke="#0077bb"/></svg>'
        return f"<pre>{html.escape(str(self))}</pre>{drawn if samples else ''}"


class Comparison(Mapping[str, Result]):
    """Results by name. The first is the baseline."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self.results = dict(results)
        self.baseline = next(iter(results))

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.values())

    @property
    def fastest(self) -> str | None:
        times = {name: result.time.median_ns for name, result in self.items() if result.time}
        return min(times, key=times.__getitem__, default=None)

    def speedup(self, name: str, over: str | None = None) -> Ratio | None:
        """How many times as fast as the baseline, or as `over`. None if either failed."""
        own, other = self[name], self[over or self.baseline]
        return time_ratio(own, other, are_paired=True) if own.time and other.time else None

    def to_records(self) -> list[dict[str, Any]]:
        """A flat row for each candidate, for pandas.DataFrame."""
        rows = []
        for name, result in self.items():
            speedup = self.speedup(name)
            figures = (speedup.value, speedup.low, speedup.high) if speedup else (None, None, None)
            rows.append(
                {
                    "name": name,
                    **result.to_records()[0],
                    **dict(zip(("speedup", "speedup_low", "speedup_high"), figures)),
                }
            )
        return rows

    def _table(self) -> Table:
        table = Table(("", "time", "spread", "speed-up (99% interval)", "check"))
        for name, result in self.items():
            time, speedup = result.time, self.speedup(name)
            if time is None:
                table.add((name, "", "", "", f"FAILED: {(result.problem or result.status).splitlines()[0]}"))
                continue

            warnings = sorted({finding.kind for finding in result.findings})
            verdict = "baseline" if name == self.baseline else "passed"
            verdict += f" ({', '.join(warnings)})" if warnings else ""
            shown = str(speedup) if speedup and name != self.baseline else ""
            table.add((name, format_duration(time.median_ns), f"{time.spread:.1%}", shown, verdict), time.median_ns)
        return table

    def __str__(self) -> str:
        return self._table().as_text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._table().as_html()
