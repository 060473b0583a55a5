"""One call of the C library that may call back into Python, and the runners that such calls use."""

from __future__ import annotations

import json
import os
import sys
import threading
import weakref
from typing import Any

from . import _library
from ._arrays import HOST
from ._errors import BadInput
from ._serving.server import Server


class Runner:
    """The library's runner, which is closed once nothing refers to it."""

    def __init__(self, device: str | None, in_process: bool) -> None:
        self.key = Runner.key_for(device, in_process)
        self.handle: int = _library.call("open_runner", device=device, in_process=in_process)
        closing = weakref.finalize(self, _close_runner, self.handle, os.getpid())
        closing.atexit = not in_process  # the driver may be gone by then

    @staticmethod
    def key_for(device: str | None, in_process: bool) -> tuple[Any, ...]:
        # A worker has the folder and the environment that it started with.
        surroundings = os.environ.get("LATHE_DEVICE") if in_process else (os.getcwd(), dict(os.environ))
        return device, in_process, os.getpid(), surroundings


def _close_runner(handle: int, process: int) -> None:
    if process == os.getpid():  # a forked child does not own its parent's workers
        _library.call("close_runner", runner=handle)


_idle_runners: list[Runner] = []
_idle_lock = threading.Lock()
_MOST_IDLE_RUNNERS = 4


def _take_runner(device: str | None, in_process: bool) -> Runner:
    key = Runner.key_for(device, in_process)
    with _idle_lock:
        for runner in _idle_runners:
            if runner.key == key:
                _idle_runners.remove(runner)
                return runner
        _idle_runners[:] = [runner for runner in _idle_runners if runner.key[:2] != key[:2]]
    return Runner(device, in_process)


class Lease:
    """What arrays over the memory of a runner in this process hold on to."""

    def __init__(self) -> None:
        self.runners: list[Runner] = []


def device_name(device: int) -> str | None:
    return None if device == HOST else f"cuda:{device}"


_this_thread = threading.local()


class Session:
    def __init__(self) -> None:
        os.environ.setdefault("LATHE_PYTHON", sys.executable)
        self._lease = Lease()
        self.server = Server(self._lease)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.server.close()
        self.server.transfer.release()

        # A callable may have kept one of its arguments. Then that memory stays, and its runner serves nothing else.
        runners, lease = self._lease.runners, weakref.ref(self._lease)
        del self._lease
        if lease() is not None:
            return

        for runner in runners:
            _library.call("release_idle", runner=runner.handle)
            with _idle_lock:
                _idle_runners.append(runner)
                del _idle_runners[:-_MOST_IDLE_RUNNERS]

    def run(self, device: str | None, in_process: bool, verb: str = "run", **request: Any) -> Any:
        key = Runner.key_for(device, in_process)
        runner = next((each for each in self._lease.runners if each.key == key), None)
        if runner is None:
            runner = _take_runner(device, in_process)
            self._lease.runners.append(runner)
        return self.call(verb, runner.handle, **request)

    def call(self, verb: str, runner: int | None, **request: Any) -> Any:
        """The library works on a thread of its own, while this one serves it."""
        # The outer call holds the device's lock, for which timing would wait for ever.
        was_serving = getattr(_this_thread, "is_serving", False)
        if was_serving and request.get("mode") not in ("once", "check"):
            raise BadInput("a callable that Lathe is calling cannot time or tune; it can launch a lathe.kernel")

        outcome: dict[str, Any] = {}
        stop = _library.call("new_stop", runner=runner)
        ended, end = os.pipe()

        def work() -> None:
            try:
                outcome["value"] = _library.call(verb, runner=runner, stop=stop, **request)
            except Exception as error:
                outcome["error"] = error
            finally:
                os.write(end, b".")

        thread = threading.Thread(target=work, name="lathe", daemon=True)
        thread.start()
        _this_thread.is_serving = True
        try:
            self.server.serve_until_readable(ended)
        except BaseException:
            _library.call("set_stop", stop=stop)
            self.server.close()
            raise
        finally:
            _this_thread.is_serving = was_serving
            thread.join()
            _library.call("free_stop", stop=stop)
            os.close(ended)
            os.close(end)

        if "error" in outcome:
            error = outcome.pop("error")
            raise type(error)(self._without_path(str(error))) from None
        return json.loads(self._without_path(json.dumps(outcome["value"], ensure_ascii=False)))

    def _without_path(self, text: str) -> str:
        """Messages call this interpreter's objects by their names alone."""
        path = self.server.path
        for spelling in (path, json.dumps(path, ensure_ascii=False)[1:-1]):
            text = text.replace(f"{spelling}: ", "").replace(f"{spelling}:", "").replace(spelling, "Python")
        return text.replace(f"{os.path.basename(path)}:", "")
