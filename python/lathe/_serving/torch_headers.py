"""Finds the headers that a PyTorch extension's source includes, without the seconds that importing PyTorch takes."""

from __future__ import annotations

import importlib.util
import os
import sys
import sysconfig

from .channel import Message, Refusal


def find(_: Message) -> Message:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise Refusal(f"{sys.executable} has no PyTorch; set LATHE_PYTHON to a Python that has it")

    include = os.path.join(os.path.dirname(spec.origin), "include")
    folders = [include, os.path.join(include, "torch/csrc/api/include"), sysconfig.get_path("include")]
    return {"folders": folders, "installed_at": os.stat(spec.origin).st_mtime_ns}
