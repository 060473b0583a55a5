"""What the `lathe` command starts a Python interpreter with. It runs the named module of the package beside it."""

import importlib
import os
import sys

if __name__ == "__main__":
    # Python resolves a script's links, which in a build folder would lead away from the library.
    sys.path[0] = os.path.dirname(os.path.abspath(__file__))
    try:
        import numpy  # noqa: F401
    except ImportError:
        print(
            f"{sys.executable} has no NumPy; install it, or set LATHE_PYTHON to a Python that has it", file=sys.stderr
        )
        sys.exit(2)
    sys.exit(importlib.import_module(sys.argv[1]).main(sys.argv[2:]))
