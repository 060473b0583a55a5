"""FlashInfer-Bench and SOL-ExecBench: a JSON definition with JSONL workloads, against a JSON solution."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _extensions
from .._calls import Function
from .._errors import BadInput
from .definition_inputs import axis_values, random_tensor, stored_tensor, torch_type
from .files import parse_json, read_start, read_whole
from .task import Task, Workload, import_torch, load_module, member

_COMPILED_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")


def _parse_object(content: bytes, place: object) -> dict[str, Any]:
    parsed = parse_json(content, place)
    if not isinstance(parsed, dict):
        raise BadInput(f"{place}: expected a JSON object")
    return parsed


def _read_object(path: Path) -> dict[str, Any]:
    return _parse_object(read_whole(path), path)


def _has_members(path: Path, *names: str) -> bool:
    content = read_start(path) if path.suffix == ".json" else b""
    return all(f'"{name}"'.encode() in content for name in names)


def is_solution(path: Path) -> bool:
    return _has_members(path, "spec", "sources")


class DefinitionTask(Task):
    @staticmethod
    def is_at(path: Path) -> bool:
        return _has_members(path, "axes", "inputs", "outputs", "reference")

    def __init__(self, path: Path, options: Mapping[str, Any]) -> None:
        super().__init__(path, options)
        self._definition = _read_object(path)
        self.name = self._definition.get("name", path.stem)
        if self._definition.get("op_type") == "sampling":
            raise BadInput(f"{path}: sampling tasks are not supported, since their answers are random")

        self._workloads_file = self._find_workloads()
        lines = read_whole(self._workloads_file).splitlines()
        records = [
            _parse_object(line, f"{self._workloads_file}:{number}")
            for number, line in enumerate(lines, 1)
            if line.strip()
        ]
        if not records:
            raise BadInput(f"{self._workloads_file} has no workload")

        # FlashInfer-Bench wraps each workload in a trace.
        self.format = "flashinfer-bench" if "workload" in records[0] else "sol-execbench"
        self._records = [record.get("workload", record) for record in records]

    def _find_workloads(self) -> Path:
        if self.options.get("workloads"):
            return Path(self.options["workloads"])

        path = self.path.resolve()
        places = [path.with_suffix(".jsonl"), path.with_name("workload.jsonl"), path.with_name("workloads.jsonl")]
        for folder in path.parents:
            if folder.name == "definitions":
                places.append(folder.with_name("workloads") / path.relative_to(folder).with_suffix(".jsonl"))
        for place in places:
            if place.is_file():
                return place
        raise BadInput(
            f"{self.path}: its workloads are neither beside it nor under workloads/; name them with --workloads"
        )

    def files(self) -> list[Path]:
        return [self.path, self._workloads_file]

    def is_meant_by(self, candidate: Path) -> bool:
        solution = parse_json(read_whole(candidate), candidate)
        return isinstance(solution, dict) and solution.get("definition") == self.name

    def workloads(self) -> list[Workload]:
        return [
            Workload(
                ", ".join(f"{axis}={value}" for axis, value in record.get("axes", {}).items()) or "the workload", record
            )
            for record in self._records
        ]

    def _as_tuple(self, returned: Any) -> tuple[Any, ...]:
        """Outputs in the definition's order and types."""
        specs = self._definition["outputs"]
        if isinstance(returned, Mapping):
            returned = [returned.get(name) for name in specs]
        values = returned if isinstance(returned, (tuple, list)) else (returned,)
        if len(values) != len(specs):
            return tuple(values)

        def typed(value: Any, spec: Mapping[str, Any]) -> Any:
            is_number = isinstance(value, (int, float))
            return (
                self._torch.tensor(value, dtype=torch_type(self._torch, spec["dtype"]), device=self._device)
                if is_number
                else value
            )

        return tuple(typed(value, spec) for value, spec in zip(values, specs.values()))

    def load_reference(self, folder: Path) -> Function:
        self._torch, self._device = import_torch()
        self._torch.set_grad_enabled(False)
        (folder / "reference.py").write_text(self._definition["reference"])
        self._module = load_module(folder / "reference.py", "lathe_task")
        own_run = member(self._module, "run", self.path)
        types = [torch_type(self._torch, spec["dtype"]) for spec in self._definition["outputs"].values()]

        def run(*inputs: Any) -> Any:
            is_widened = any(getattr(each, "dtype", None) == self._torch.float64 for each in inputs)
            outputs = self._as_tuple(own_run(*inputs))
            return outputs if is_widened else tuple(output.to(dtype) for output, dtype in zip(outputs, types))

        return run

    def _write_sources(self, solution: Mapping[str, Any], candidate: Path, folder: Path) -> None:
        for source in solution["sources"]:
            path = (folder / source["path"]).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise BadInput(f"{candidate}: the source '{source['path']}' lies outside the solution")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source["content"])

    def _entry_point(self, solution: Mapping[str, Any], candidate: Path, folder: Path) -> Function:
        spec = solution["spec"]
        file, _, name = spec["entry_point"].partition("::")
        if file.endswith(".py"):
            sys.path.insert(0, str(folder))
            function: Function = member(load_module(folder / file, "lathe_candidate"), name, candidate)
            return function

        binding = spec.get("binding") or ("torch" if "languages" in spec else "tvm-ffi")
        if binding != "torch":
            raise BadInput(f"{candidate}: the binding '{binding}' is not supported; solutions in C++ need 'torch'")

        options = spec.get("compile_options") or {}
        sources = [
            str(folder / each["path"]) for each in solution["sources"] if each["path"].endswith(_COMPILED_SUFFIXES)
        ]
        flags, cuda_flags = options.get("cflags", []), options.get("cuda_cflags", [])
        libraries = [f"-l{each}" for each in spec.get("dependencies", ()) if each == "cublas"]
        module = _extensions.build(
            sources,
            [f"-I{folder}", *flags],
            [f"-I{folder}", *cuda_flags],
            [*options.get("ld_flags", []), *libraries],
            folder,
        )
        bound: Function = member(module, name, candidate)
        return bound

    def load_candidate(self, candidate: Path, folder: Path) -> Function:
        self._torch, self._device = torch, device = import_torch()
        torch.set_grad_enabled(False)
        solution = _read_object(candidate)
        if not is_solution(candidate):
            raise BadInput(f"{candidate} is not a solution: it needs `spec` and `sources`")
        self._write_sources(solution, candidate, folder)
        function = self._entry_point(solution, candidate, folder)

        def returning(*inputs: Any) -> Any:
            return self._as_tuple(function(*inputs))

        def filling(*inputs: Any) -> Any:
            outputs = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in self._outputs]
            function(*inputs, *outputs)
            return outputs

        return filling if solution["spec"].get("destination_passing_style", True) else returning

    def expect_outputs(self, layouts: list[Any]) -> None:
        self._outputs = [(layout.shape, getattr(self._torch, layout.type_name)) for layout in layouts]

    def inputs(self, workload: Workload) -> dict[str, Any]:
        torch, device = self._torch, self._device
        sources = workload.settings.get("inputs", {})
        axes = axis_values(self._definition["axes"], workload.settings.get("axes", {}))
        scalars = {name: source["value"] for name, source in sources.items() if source["type"] == "scalar"}

        torch.manual_seed(self.seed)
        maker = self._definition.get("custom_inputs_entrypoint")
        custom = member(self._module, maker, self.path)({**axes, **scalars}, torch.device(device)) if maker else {}

        inputs = {}
        for name, spec in self._definition["inputs"].items():
            kind = sources.get(name, {}).get("type", "random")
            if kind == "scalar":
                inputs[name] = scalars[name]
            elif kind == "custom":
                inputs[name] = custom[name].to(device) if isinstance(custom[name], torch.Tensor) else custom[name]
            elif kind == "safetensors":
                inputs[name] = stored_tensor(sources[name], self._workloads_file, device)
            else:
                shape = [axes[axis] if axis in axes else int(axis) for axis in spec.get("shape") or ()]
                tensor = random_tensor(torch, name, spec, shape, device, by_name=self.format == "sol-execbench")
                inputs[name] = tensor.item() if spec.get("shape") is None else tensor
        return inputs

    def own_problem(self, workload: Workload, inputs: Mapping[str, Any], outputs: Any, expected: Any) -> str | None:
        for name, output, right in zip(self._definition["outputs"], outputs, expected):
            problem = self._output_problem(output.float(), right.float(), workload.settings.get("tolerance") or {})
            if problem:
                return f"{name} {problem}"
        return None

    def _output_problem(self, output: Any, right: Any, tolerance: Mapping[str, Any]) -> str | None:
        is_sol = self.format == "sol-execbench"
        if tolerance.get("allow_negative_inf"):
            counts = ~(output.isneginf() & right.isneginf())
            output, right = output[counts], right[counts]
        if not output.isfinite().all() or (is_sol and not right.isfinite().all()):
            return "is not finite"
        if is_sol and right.any() and not output.any():
            return "is all zeros"
        if not output.numel():
            return None

        error, atol, rtol = (output - right).abs(), tolerance.get("max_atol", 1e-2), tolerance.get("max_rtol", 1e-2)
        allowed = atol + rtol * right.abs() if is_sol else (rtol * right.abs()).clamp(min=atol)
        matched = 1 - (error > allowed).sum().item() / error.numel()
        if matched < tolerance.get("required_matched_ratio", 0.99 if is_sol else 1):
            return f"has {1 - matched:.2%} of its values outside the tolerance"

        cap = tolerance.get("max_error_cap")
        return f"has an error above {cap:g}" if cap is not None and error.max().item() > cap else None
