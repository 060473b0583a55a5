"""Gives every call of a user's function the same random numbers, from `random`, NumPy and PyTorch."""

from __future__ import annotations

import importlib.abc
import importlib.util
import random
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np


class Generators(importlib.abc.MetaPathFinder):
    """The global generators. As an import hook it also seeds PyTorch, which is too slow to import in case it is used."""

    def __init__(self) -> None:
        self._seed = 0
        self._is_finding = False
        sys.meta_path.insert(0, self)

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        np.random.seed(seed)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)

    def save(self) -> dict[str, Any]:
        state = {"seed": self._seed, "random": random.getstate(), "numpy": np.random.get_state()}
        torch = sys.modules.get("torch")
        if torch:
            state["torch"] = torch.get_rng_state()
        if torch and torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state_all()
        return state

    def restore(self, state: dict[str, Any]) -> None:
        self.seed(state["seed"])
        random.setstate(state["random"])
        np.random.set_state(state["numpy"])
        if "torch" in state:
            sys.modules["torch"].set_rng_state(state["torch"])
        if "cuda" in state:
            sys.modules["torch"].cuda.set_rng_state_all(state["cuda"])

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch" or self._is_finding:
            return None

        self._is_finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec is None or spec.loader is None:
            return spec

        execute = spec.loader.exec_module

        def execute_and_seed(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "torch":
                module.manual_seed(self._seed)

        spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec
