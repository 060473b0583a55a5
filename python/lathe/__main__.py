"""The `lathe` command of a wheel, and `python -m lathe`."""

import os
import signal
import sys

from ._paths import COMMAND


def main() -> None:
    # References then run where the package and the user's libraries are installed.
    os.environ.setdefault("LATHE_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)

    name = os.path.basename(sys.argv[0])
    os.execv(COMMAND, [str(COMMAND) if name.endswith(".py") else name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
