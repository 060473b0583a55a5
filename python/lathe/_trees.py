"""Arguments and results as trees: tuples, lists, dicts, namespaces and dataclasses, with anything else at the leaves."""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any


def map_leaves(tree: Any, change: Callable[[str, Any], Any], name: str) -> Any:
    """A like tree of change(name, leaf). A leaf's name is the root's, followed by the keys that lead to the leaf."""

    def child(key: Any, value: Any) -> Any:
        return map_leaves(value, change, f"{name}_{key}" if name else str(key))

    if type(tree) in (tuple, list):
        return type(tree)(child(index, item) for index, item in enumerate(tree))
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return type(tree)(*(child(field, item) for field, item in zip(tree._fields, tree)))
    if isinstance(tree, tuple):  # such as what torch.sort returns
        return tuple(child(index, item) for index, item in enumerate(tree))
    if isinstance(tree, (list, collections.deque)):
        changed_items = copy.copy(tree)
        for index, item in enumerate(tree):
            changed_items[index] = child(index, item)
        return changed_items
    if isinstance(tree, Mapping):
        return {key: child(key, value) for key, value in tree.items()}
    if type(tree) is SimpleNamespace:
        return SimpleNamespace(**map_leaves(vars(tree), change, name))

    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        changed = copy.copy(tree)
        for field in dataclasses.fields(tree):
            object.__setattr__(changed, field.name, child(field.name, getattr(tree, field.name)))
        return changed
    return change(name, tree)


def leaves(tree: Any, name: str) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    map_leaves(tree, lambda leaf_name, leaf: found.append((leaf_name, leaf)), name)
    return found
