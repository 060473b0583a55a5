"""Reads the files of tasks and candidates, up to a limit."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .._errors import BadInput

_MOST_MIB = 64


def read_start(path: Path) -> bytes:
    """Enough to tell what a file is. A folder may hold others of any size."""
    with open(path, "rb") as file:
        return file.read((_MOST_MIB << 20) + 1)


def read_whole(path: Path) -> bytes:
    content = read_start(path)
    if len(content) > _MOST_MIB << 20:
        raise BadInput(f"{path} is larger than the limit of {_MOST_MIB} MiB")
    return content


def parse_json(content: bytes, place: object) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from None
    except RecursionError:
        raise BadInput(f"{place}: its nesting is past the depth that Python reads") from None
