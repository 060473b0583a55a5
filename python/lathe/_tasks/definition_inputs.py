"""The inputs of a FlashInfer-Bench or SOL-ExecBench workload."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._errors import BadInput

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: math.pow, ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}  # fmt: skip


def axis_values(axes: Mapping[str, Any], given: Mapping[str, int]) -> dict[str, int]:
    """Of the constant axes, those that the workload gives, and those that are expressions over the others."""

    def evaluate(node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
            return node.value
        if isinstance(node, ast.Name):
            return value_of(node.id)
        if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](evaluate(node.operand))
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
        raise BadInput(f"an axis cannot be `{ast.unparse(node)}`")

    def value_of(name: str) -> int:
        axis = axes.get(name, {})
        if axis.get("type") == "const":
            return int(axis["value"])
        if axis.get("type") == "expr":
            return int(evaluate(ast.parse(axis["expression"], mode="eval").body))
        if name not in given:
            raise BadInput(f"the workload gives no value for the axis '{name}'")
        return given[name]

    return {name: value_of(name) for name, axis in axes.items() if axis.get("type") != "var" or name in given}


def torch_type(torch: Any, name: str) -> Any:
    dtype = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1" else name, None)
    if not isinstance(dtype, torch.dtype):
        raise BadInput(f"this PyTorch has no type {name}")
    return dtype


def _causal_mask(normal: Any, lowest: float) -> Any:
    is_hidden = normal.new_ones(normal.shape[-2:]).triu(1).bool()
    return normal.new_zeros(normal.shape).masked_fill(is_hidden, lowest)


def _in_domain(name: str, description: str, normal: Any, lowest: float) -> Any:
    """SOL-ExecBench tells from an input's name what values a problem is defined for. `normal` is standard normal."""
    is_square = normal.ndim >= 2 and normal.shape[-1] == normal.shape[-2]
    if is_square and (name in ("attention_mask", "causal_mask") or ("causal" in description and "mask" in description)):
        return _causal_mask(normal, lowest)
    if name.endswith("_mask"):
        return (normal > 0).float()

    if re.fullmatch(r"(rope_)?(cos|sin)(_cached)?", name):
        return normal.cos() if "cos" in name else normal.sin()
    if re.fullmatch(r"(.*_)?(r?std|var|variance)\d*", name):
        return normal.abs() + 0.1
    if name in ("A_log", "g"):
        return -1 - 4 * normal.sigmoid()
    if name == "A_cumsum":
        return (-0.1 * normal.sigmoid()).cumsum(-1)
    if name == "A":
        return -normal.sigmoid()
    if re.fullmatch(r"(attn|attention|routing)_weights", name) or (
        "softmax" in description and "output" in description
    ):
        return normal.softmax(-1)
    if normal.ndim >= 2 and re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", name):
        return normal / math.sqrt(max(normal.shape[-1], 1))
    return normal


def random_tensor(torch: Any, name: str, spec: Mapping[str, Any], shape: list[int], device: str, by_name: bool) -> Any:
    dtype = torch_type(torch, spec["dtype"])
    if dtype == torch.bool:
        return torch.randint(0, 2, shape, device=device).bool()
    if not dtype.is_floating_point:
        bound = min(torch.iinfo(dtype).max + 1, 1024)
        return torch.randint(-bound if dtype.is_signed else 0, bound, shape, dtype=dtype, device=device)
    if "float4" in spec["dtype"]:
        pairs = [*shape[:-1], shape[-1] // 2]
        return torch.randint(0, 256, pairs, dtype=torch.uint8, device=device).view(dtype)

    normal = torch.randn(shape, device=device)
    if dtype.itemsize == 1:
        return normal.clamp(-2, 2).to(dtype)
    if by_name:
        normal = _in_domain(name, (spec.get("description") or "").lower(), normal, torch.finfo(dtype).min)
    return normal.to(dtype)


def stored_tensor(source: Mapping[str, Any], workloads_file: Path, device: str) -> Any:
    """A blob's path is relative to the data set's root, which is some folder above the workloads."""
    from safetensors.torch import load_file

    for folder in (*workloads_file.resolve().parents, Path()):
        if (folder / source["path"]).is_file():
            tensors = load_file(str(folder / source["path"]))
            if source["tensor_key"] not in tensors:
                raise BadInput(f"{source['path']} has no tensor '{source['tensor_key']}'")
            return tensors[source["tensor_key"]].to(device)
    raise BadInput(f"{source['path']}: there is no such file in a folder above {workloads_file}")
