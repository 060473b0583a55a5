"""`lathe task`, once src/cli/task.c has read its flags: runs a judge for each candidate, and reports."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import importlib.metadata
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _library
from .._errors import BadInput
from .._paths import COMMAND
from .finding import pair_up
from .processes import module_command
from .report import describe_batch, describe_one, headline
from .task import Task

TASK_FORMAT = 1
_EXIT_CODES = {"ok": 0, "check-failed": 1, "bad-input": 2, "compile-failed": 3, "launch-failed": 4}
_JUDGING_OPTIONS = ("seed", "dtype", "precision", "rtol", "atol", "vary", "samples", "limit", "workloads", "timeout")
_NEARLY_FULL_BYTES = 16 << 20

Record = dict[str, Any]


def _await_verdict(judge: subprocess.Popen[bytes], folder: Path, seconds: float | None) -> Record:
    try:
        code = judge.wait(seconds)
    except subprocess.TimeoutExpired:
        return {
            "status": "launch-failed",
            "timed_out": True,
            "error": f"it did not finish within {seconds:g} s; --timeout allows more",
        }

    with contextlib.suppress(FileNotFoundError):
        verdict: Record = json.loads((folder / "verdict.json").read_text())
        return verdict

    # The candidate runs in another process, so this says nothing of it.
    ending = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
    if code == errno.ENOSPC:
        raise OSError(code, os.strerror(code), str(folder))
    return {"status": "launch-failed", "error": f"the judge's process {ending}", "transient": True}


def judge_in_process(task: Task, candidate: Path, options: Mapping[str, Any], gpu: str | None, folder: Path) -> Record:
    """Whatever the candidate does, this gives a record."""
    request = {"task": str(task.path), "candidate": str(candidate), "folder": str(folder), "options": options}
    environment = {**os.environ, "TMPDIR": str(folder), **({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})}
    # A build that is killed would leave its lock in PyTorch's shared cache, and candidates often share a name there.
    environment["TORCH_EXTENSIONS_DIR"] = str(folder / "extensions")

    with open(folder / "printed", "w+b") as printed:
        argv = module_command("lathe._tasks.judge", json.dumps(request))
        judge = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=printed, stderr=printed, env=environment, start_new_session=True
        )
        with judge:
            try:
                record = _await_verdict(judge, folder, options["timeout"] or None)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(judge.pid, signal.SIGKILL)

        printed.seek(max(printed.seek(0, os.SEEK_END) - 4000, 0))
        if record["status"] not in ("ok", "check-failed"):
            record["printed"] = printed.read().decode(errors="replace")
            if shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES:
                record["transient"] = True

    failed = {"passed": False, "message": record.get("error")}
    heading = {"lathe": TASK_FORMAT, "format": task.format, "task": task.name, "candidate": str(candidate)}
    return {**heading, "verdict": failed, "task_verdict": failed, "speedup": None, "interval": None, **record}


def _packages() -> list[str]:
    return sorted(f"{each.metadata['Name']} {each.version}" for each in importlib.metadata.distributions())


def _gpu_models() -> list[str]:
    """Each with its driver."""
    survey = subprocess.run([COMMAND, "devices", "--json", "-"], capture_output=True, check=False)
    devices = json.loads(survey.stdout)["devices"]
    return sorted({f"{each['name']} {each['driver']}" for each in devices if each["id"].startswith("cuda")})


class Log:
    """A folder with a file for each verdict, named after all that the verdict depends on. Any processes may share it."""

    def __init__(self, folder: Path, options: Mapping[str, Any], shared_files: list[Path]) -> None:
        self.folder = folder
        self._common = hashlib.sha256(json.dumps([options, _library.__version__, sys.executable, _packages()]).encode())
        for path in shared_files:
            self._common.update(hashlib.sha256(path.read_bytes()).digest())
        folder.mkdir(parents=True, exist_ok=True)

    def path_for(self, task: Task, candidate: Path) -> Path:
        key = self._common.copy()
        key.update(os.fsencode(candidate))
        for path in (candidate, *task.files()):
            key.update(hashlib.sha256(path.read_bytes() if path.exists() else b"").digest())
        return self.folder / f"{key.hexdigest()[:32]}.json"


def _read_logged(path: Path, gpu_models: list[str]) -> Record | None:
    try:
        record: Record = json.loads(path.read_text())
    except (OSError, ValueError):
        return None

    # A machine with no GPU may be gathering the verdicts of others.
    if record.pop("gpu_models", []) != gpu_models and gpu_models:
        return None
    # A task that could not run says nothing of the candidate, and may run next time.
    if record.get("status") == "bad-input" or record.get("transient"):
        return None
    return record if record.get("lathe") == TASK_FORMAT else None


def _helper_files(folder: Path, candidates: set[Path]) -> list[Path]:
    """What candidates may import or include."""
    sources = (each for each in folder.rglob("*") if each.suffix in (".py", ".cu", ".cuh", ".cpp", ".h", ".hpp"))
    return sorted(each for each in sources if each not in candidates and each.is_file())


class Batch:
    def __init__(self, pairs: list[tuple[Task, Path]], settings: Mapping[str, Any]) -> None:
        self._pairs = pairs
        self._settings = settings
        self._options = {name: settings.get(name) for name in _JUDGING_OPTIONS}
        self._paths: list[Path | None] = [None] * len(pairs)
        self._gpu_models: list[str] = []
        self.records: dict[int, Record] = {}

    def resume(self) -> None:
        settings = self._settings
        helpers = _helper_files(Path(settings["candidate"]), {candidate for _, candidate in self._pairs})
        self._gpu_models = _gpu_models()
        log = Log(Path(settings["log"]), self._options, helpers)
        for index, pair in enumerate(self._pairs):
            path = self._paths[index] = log.path_for(*pair)
            if settings["fresh"]:
                path.unlink(missing_ok=True)
            record = _read_logged(path, self._gpu_models)
            if record:
                self.records[index] = record
        if self.records:
            print(
                f"resuming from {log.folder} with {len(self.records)} of {len(self._pairs)} verdicts", file=sys.stderr
            )

    def _work(self, waiting: queue.SimpleQueue[int], gpu: str | None, failures: list[Exception]) -> None:
        while not failures:
            try:
                index = waiting.get_nowait()
            except queue.Empty:
                return

            try:
                self._judge(index, gpu)
            except Exception as error:
                failures.append(error)

    def _judge(self, index: int, gpu: str | None) -> None:
        folder = Path(self._settings["scratch"], str(index))
        folder.mkdir()
        record = self.records[index] = judge_in_process(*self._pairs[index], self._options, gpu, folder)
        shutil.rmtree(folder, ignore_errors=True)

        path = self._paths[index]
        if path:
            _library.call("write_json", path=str(path), value={**record, "gpu_models": self._gpu_models})
            print(
                f"[{len(self.records)}/{len(self._pairs)}] {record['candidate']}: {headline(record)}", file=sys.stderr
            )

    def run(self) -> None:
        shard, shard_count = self._settings["shard"]
        waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(shard, len(self._pairs), shard_count):
            if index not in self.records:
                waiting.put(index)

        failures: list[Exception] = []
        threads = [
            threading.Thread(target=self._work, args=(waiting, gpu, failures), daemon=True)
            for gpu in _gpus(self._settings["devices"])
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if failures:
            raise failures[0]


def _gpus(numbers: list[int]) -> list[str | None]:
    """What CUDA_VISIBLE_DEVICES must be for a process to see just one of these devices."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [visible[number] if visible[0] and number < len(visible) else str(number) for number in numbers] or [None]


def run_command(settings: Mapping[str, Any]) -> int:
    pairs, warnings = pair_up(Path(settings["task"]), Path(settings["candidate"]), settings)
    for warning in warnings:
        print(f"lathe: warning: {warning}", file=sys.stderr)

    json_path = settings["json"]
    inputs = [path for task, candidate in pairs for path in (candidate, *task.files()) if path.exists()]
    if json_path and os.path.exists(json_path) and any(path.samefile(json_path) for path in inputs):
        raise BadInput(f"{json_path} is an input, so the result will not be written over it")

    is_batch = Path(settings["candidate"]).is_dir()
    batch = Batch(pairs, settings)
    if is_batch:
        batch.resume()
    if settings["only_prepares"]:
        return 0
    batch.run()
    if settings["is_shard"]:
        return 0

    records = [batch.records[index] for index in range(len(pairs))]
    status = "ok" if all(record["status"] == "ok" for record in records) else "check-failed"
    report = {"lathe": TASK_FORMAT, "status": status, "results": records} if is_batch else records[0]
    if json_path != "-":
        print(describe_batch(records) if is_batch else describe_one(records[0]), flush=True)
    if json_path:
        _library.call("write_json", path=json_path, value=report)
    return _EXIT_CODES[str(report["status"])]


def main(arguments: list[str]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the judges end with this process, and the log is always whole
    settings = json.loads(arguments[0])
    try:
        return run_command(settings)
    except (BadInput, OSError, UnicodeDecodeError) as error:
        print(f"lathe: error: {error}", file=sys.stderr)
        if settings["json"] == "-":
            print(json.dumps({"lathe": TASK_FORMAT, "status": "bad-input", "error": str(error)}))
        return _EXIT_CODES["bad-input"]
