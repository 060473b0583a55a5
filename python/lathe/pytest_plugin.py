"""The `lathe_bench` fixture: checks and times in a test, and fails it on a slowdown against stored results."""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import lathe

if TYPE_CHECKING:
    from . import Comparison, Result

STORED_FORMAT = 1
_PROPERTY = "lathe-result"


def _share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not share >= 0:
        raise argparse.ArgumentTypeError(f"expected a share such as 3% or 0.03, not '{text}'")
    return share


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("lathe")
    group.addoption("--lathe-save", metavar="FILE", help="store the results of lathe_bench; others in the file stay")
    group.addoption("--lathe-baseline", metavar="FILE", help="fail a test that is surely slower than in this file")
    group.addoption(
        "--lathe-fail-if-slower", metavar="SHARE", type=_share, default=0.05, help="by more than this (5%%)"
    )


def _read_stored(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise pytest.UsageError(f"cannot read {path}: {error}") from None
    if (
        not isinstance(stored, dict)
        or stored.get("lathe") != STORED_FORMAT
        or not isinstance(stored.get("tests"), dict)
    ):
        raise pytest.UsageError(f"{path} is not a file that --lathe-save of this release wrote")
    return dict(stored["tests"])


class Recorder:
    """Results reach it in the tests' reports, which also come from other processes under pytest-xdist."""

    def __init__(self, config: Any) -> None:
        baseline, save = config.getoption("lathe_baseline"), config.getoption("lathe_save")
        self.baseline = _read_stored(Path(baseline)) if baseline else None
        self._save = Path(save).absolute() if save and not hasattr(config, "workerinput") else None
        self._earlier = _read_stored(self._save) if self._save and self._save.exists() else {}
        self._records: dict[str, Any] = {}

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call":
            for record in (json.loads(value) for key, value in report.user_properties if key == _PROPERTY):
                self._records[record["name"]] = record

    def pytest_sessionfinish(self) -> None:
        if self._save:
            from . import _library

            # A slowdown does not become the new baseline.
            tests = {name: record["result"] for name, record in self._records.items() if not record["is_slower"]}
            _library.call(
                "write_json", path=str(self._save), value={"lathe": STORED_FORMAT, "tests": self._earlier | tests}
            )

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._records:
            return
        from ._results import Table, format_duration

        table = Table(("test", "time", "spread", "" if self.baseline is None else "against the baseline"))
        for name, record in self._records.items():
            time = record["result"]["time"]
            table.add((name, format_duration(time["median_ns"]), f"{time['spread']:.1%}", record["change"]))
        terminalreporter.section("lathe")
        terminalreporter.write_line(table.as_text())


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(Recorder(config), "lathe-recorder")


class Bench:
    """Each method is the package's function of that name, but fails the test if anything is wrong or has slowed down."""

    def __init__(self, request: Any) -> None:
        self._node = request.node
        self._baseline = request.config.pluginmanager.get_plugin("lathe-recorder").baseline
        self._allowed_share: float = request.config.getoption("lathe_fail_if_slower")
        self._names: set[str] = set()

    def __call__(self, candidate: Any, reference: Any, inputs: Any = (), /, **keys: Any) -> Result:
        """Checks the candidate against the reference, and times it."""
        result = lathe.compare({"reference": reference, "candidate": candidate}, inputs, **keys)["candidate"]
        self._record({"": result})
        return result

    def run(self, source: Any, /, **keys: Any) -> Result:
        result = lathe.run(source, **keys)
        self._record({"": result})
        return result

    def compare(self, candidates: Mapping[str, Any], inputs: Any = (), /, **keys: Any) -> Comparison:
        comparison = lathe.compare(candidates, inputs, **keys)
        self._record({f" {name}": result for name, result in comparison.items()})
        return comparison

    def _change(self, name: str, result: Result) -> tuple[str, bool]:
        """In words, and whether it fails the test."""
        from ._results import time_ratio

        if self._baseline is None:
            return "", False
        if name not in self._baseline:
            return "not in it", False

        stored_device = self._baseline[name]["device"]["name"]
        if stored_device != result["device"]["name"]:
            pytest.fail(f"{name}: the baseline is from {stored_device}, not {result['device']['name']}", pytrace=False)
        ratio = time_ratio(self._baseline[name], result, are_paired=False)
        return f"{ratio} the time", ratio.significant and ratio.value > 1 + self._allowed_share

    def _record(self, results: Mapping[str, Result]) -> None:
        slowdowns = []
        for suffix, result in results.items():
            result.raise_for_status()
            name = f"{self._node.nodeid}{suffix}"
            while name in self._names:
                name += "'"
            self._names.add(name)

            change, is_slower = self._change(name, result)
            record = {"name": name, "result": dict(result), "change": change, "is_slower": is_slower}
            self._node.user_properties.append((_PROPERTY, json.dumps(record)))
            if is_slower:
                slowdowns.append(
                    f"{name} takes {change} of the baseline, which is over {self._allowed_share:.0%} slower"
                )

        if slowdowns:
            pytest.fail("\n".join(slowdowns), pytrace=False)


@pytest.fixture  # type: ignore[untyped-decorator]
def lathe_bench(request: Any) -> Bench:
    return Bench(request)
