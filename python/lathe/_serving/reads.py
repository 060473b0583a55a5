"""Notes the user's files that a function reads, so that `--watch` follows them and no output replaces one.

The list cannot be complete, since native code reads what it likes. That is why no answer is kept from run to run.
"""

from __future__ import annotations

import inspect
import os
import sys
from typing import Any

_NOT_THE_USERS = (os.path.dirname(os.__file__) + "/", os.path.dirname(os.path.dirname(__file__)) + "/", sys.argv[0])
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


class Reads:
    def __init__(self) -> None:
        self.ignored_folder = ""  # where the arrays of the current request lie
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._listed: tuple[tuple[int, ...], list[str]] = ((), [])  # the sizes of all three, and the paths then
        sys.addaudithook(self._notice)

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "ctypes.dlopen"):
            return
        if not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return

        path = os.fsdecode(arguments[0])
        if event == "ctypes.dlopen" and "/" not in path:
            return  # the dynamic linker searches for it
        path = os.path.abspath(path)
        if os.path.dirname(path) == self.ignored_folder:
            return

        is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        (self._written if is_written else self._read).add(path)

    def paths(self) -> list[str]:
        """Going through all modules takes longer than a quick reference does, so it is done only after a change."""
        sizes = (len(sys.modules), len(self._read), len(self._written))
        if sizes != self._listed[0]:
            self._listed = (sizes, self._find_paths())
        return self._listed[1]

    def _find_paths(self) -> list[str]:
        modules = [module for module in list(sys.modules.values()) if inspect.ismodule(module)]
        imported = {vars(module).get("__file__") for module in modules}
        paths = (self._read - self._written) | {path for path in imported if isinstance(path, str)}
        return sorted(path for path in paths if _is_users_file(path))


def _is_users_file(path: str) -> bool:
    if not os.path.isabs(path) or path.startswith(_NOT_THE_USERS + _NOT_FILES):
        return False
    if any(part in path for part in ("/site-packages/", "/dist-packages/", "/__pycache__/")):
        return False
    return not os.path.isdir(path)
