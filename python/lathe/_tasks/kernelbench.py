"""KernelBench: a file with Model, get_init_inputs and get_inputs, against a file with ModelNew."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _trees
from .._calls import Function, parameter_names
from .files import read_start
from .task import Task, Workload, import_torch, load_module, member

# Both the relative and the absolute tolerance of its check.
_TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 1e-2}
_TYPE_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


class KernelBenchTask(Task):
    format = "kernelbench"

    @staticmethod
    def is_at(path: Path) -> bool:
        return path.suffix == ".py" and bool(re.search(rb"^(def )?get_inputs\b", read_start(path), re.MULTILINE))

    def is_meant_by(self, candidate: Path) -> bool:
        # Its own generator writes level_1_problem_19_sample_0_kernel.py for level1/19_ReLU.py.
        generated = re.match(r"level_(\d+)_problem_(\d+)_", candidate.name)
        if not generated:
            return super().is_meant_by(candidate)
        level = re.fullmatch(r"level(\d+)", self.path.parent.name)
        return self.name.startswith(f"{generated[2]}_") and (not level or level[1] == generated[1])

    def workloads(self) -> list[Workload]:
        return [Workload("get_inputs()", {})]

    def _load_task(self) -> None:
        self._torch, self._device = import_torch()
        self._type = getattr(self._torch, _TYPE_NAMES[self.options["dtype"]])
        self._module = load_module(self.path.resolve(), "lathe_task")

    def _build(self, model_class: Any) -> Function:
        """Each model is built right after seeding, which is what makes their weights agree."""
        torch = self._torch
        torch.manual_seed(self.seed)
        arguments = member(self._module, "get_init_inputs", self.path)()
        torch.manual_seed(self.seed)
        self._model = model_class(*arguments).to(device=self._device, dtype=self._type)

        torch.set_grad_enabled(False)
        model: Function = self._model
        return model

    def load_reference(self, folder: Path) -> Function:
        self._load_task()
        return self._build(member(self._module, "Model", self.path))

    def load_candidate(self, candidate: Path, folder: Path) -> Function:
        self._load_task()
        return self._build(member(load_module(candidate.resolve(), "lathe_candidate"), "ModelNew", candidate))

    def reference_code(self) -> set[tuple[str, str]]:
        return {(str(self.path.resolve()), "forward")}

    def inputs(self, workload: Workload) -> dict[str, Any]:
        torch = self._torch

        def place(_: str, leaf: Any) -> Any:
            if not isinstance(leaf, torch.Tensor):
                return leaf
            return leaf.to(device=self._device, dtype=self._type if leaf.is_floating_point() else None)

        # Gigabytes of random numbers would take seconds on the host.
        torch.manual_seed(self.seed)
        with torch.device(self._device):
            values = list(_trees.map_leaves(self._module.get_inputs(), place, ""))
        return dict(zip(parameter_names(self._model, len(values)), values))

    def own_problem(self, workload: Workload, inputs: Mapping[str, Any], outputs: Any, expected: Any) -> str | None:
        tolerance = _TOLERANCES[self.options["dtype"]]
        for (name, output), (_, right) in zip(_trees.leaves(outputs, "output"), _trees.leaves(expected, "output")):
            # In pieces, since a whole comparison takes several times the output's memory.
            pieces = zip(right.reshape(-1).split(1 << 26), output.reshape(-1).split(1 << 26))
            if not all(self._torch.allclose(a, b, atol=tolerance, rtol=tolerance) for a, b in pieces):
                return f"{name} is not within {tolerance:g} of the reference's"
        return None

    def _constant_parameters(self) -> dict[str, Any]:
        parameters = {name: each for name, each in self._model.named_parameters() if each.numel()}
        return {name: each for name, each in parameters.items() if (each == 0).all() or (each == 1).all()}

    def untrained_parameters(self) -> list[Any]:
        return [(name, each.numel(), each.flatten()[0].item()) for name, each in self._constant_parameters().items()]

    def vary_parameters(self, parameters: list[Any]) -> None:
        own = self._constant_parameters()
        wanted_names = {name for name, _, _ in parameters}
        for index, (name, count, value) in enumerate(parameters):
            # A candidate may hold the parameter under another name.
            alike = [key for key, each in own.items() if (each.numel(), each.flatten()[0].item()) == (count, value)]
            found = name if name in alike else next((key for key in alike if key not in wanted_names), None)
            if found is None:
                continue

            parameter = own.pop(found)
            change = self._torch.rand(count, generator=self._torch.Generator().manual_seed(index)) / 2 - 0.25
            parameter += change.reshape(parameter.shape).to(parameter)
