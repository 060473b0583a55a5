"""Where the installation's programs and library lie."""

import os
from pathlib import Path

PACKAGE = Path(os.path.abspath(__file__)).parent

# A wheel has them inside the package. Anywhere else the package is share/lathe/python/lathe of the installation.
PREFIX = PACKAGE / "native" if (PACKAGE / "native").is_dir() else PACKAGE.parent.parent.parent.parent
COMMAND = PREFIX / "bin" / "lathe"
LIBRARY = PREFIX / "lib" / "liblathe-python.so"
