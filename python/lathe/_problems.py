"""Turns kernels and callables, with their inputs and references, into cases."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from . import _arrays, _library
from ._arrays import HOST, Array, Layout, Strided
from ._callables import CallReference, Candidate, NamedReference, Outputs, candidate_call
from ._calls import Call, Function, Placeholder, Rehearsal, display_name, rehearse, take_arrays, unused_name
from ._cases import CaseWriter, Source, as_source, kernel_array, macro_text
from ._errors import BadInput, LaunchFailed
from ._results import Result
from ._serving.functions import BufferReader
from ._session import Session
from ._thresholds import find_thresholds

# The keys that say how to build and launch a kernel. The others say how to judge and to time, and suit a callable too.
KERNEL_KEYS = frozenset((
    "source", "kernel", "host", "libraries", "defines", "derived_defines", "required_defines", "include_dirs", "includes",
    "options", "std", "arch", "debug", "line_info", "default_options", "compile_timeout", "block", "grid", "overall",
    "shared", "offset", "cluster", "cooperative", "args", "let", "parameters", "launches", "repeat", "swap",
))  # fmt: skip

_NUMBER_RTOL = {"f32": 1e-4, "f16": 4e-3, "bf16": 2e-2}  # the defaults of these types


def refuse_kernel_keys(keys: Collection[str]) -> None:
    for key in KERNEL_KEYS.intersection(keys):
        raise BadInput(f"{key}: this key is for a kernel, and a callable takes none")


@dataclass
class Entry:
    """A case, with what is needed to read its result."""

    case: dict[str, Any]
    device: int
    host: str | None = None  # what the case calls its callable
    outputs: Outputs | None = None
    uncompared: Mapping[str, str] = field(default_factory=dict)  # as in a Rehearsal
    homes: Mapping[str, str] | None = None  # for a kernel, from the inputs' names to its parameters'

    def result(self, session: Session, reply: Mapping[str, Any]) -> Result:
        for name, type_name in self.uncompared.items():
            message = f"the reference returns '{name}' as a {type_name}, and only arrays and numbers are compared"
            finding = {"severity": "warning", "kind": "not-compared", "argument": name, "message": message}
            reply["result"].setdefault("findings", []).append(finding)

        result = Result(reply["result"], self.outputs.arrays if self.outputs else {}, reply["printed"])
        if result.error:
            own = session.server.exception_of(self.host) if self.host else None
            result.exception = own or next(iter(session.server.exceptions.values()), None)
        return result


def _reader(session: Session, given: Mapping[str, Layout]) -> BufferReader:
    """Buffers that Lathe makes become arrays like those that the user gave."""
    model = max(given.values(), key=lambda layout: layout.device != HOST, default=None)
    library, device = (model.library, model.device) if model else ("numpy", HOST)
    return BufferReader(session.server.transfer, given, library, device)


def _finish(session: Session, entry: Entry, given: Mapping[str, Layout], reference: Function | None) -> Entry:
    """Adds a reference that is bound by name, and the taking of outputs."""
    keys = entry.case["keys"]
    if reference is not None:
        served = NamedReference(reference, _reader(session, given), session.server.transfer)
        keys["reference"] = session.server.add(display_name(reference), served)
    return with_outputs(session, entry, given)


def with_outputs(session: Session, entry: Entry, given: Mapping[str, Layout]) -> Entry:
    entry.outputs = Outputs(_reader(session, given))
    entry.case["keys"].setdefault("output", {})["*"] = session.server.add("outputs", entry.outputs)
    return entry


def reference_keys(source: Source) -> dict[str, Any]:
    """A kernel as the `reference` of a case."""
    if source.is_case_file:
        raise BadInput(f"{source.path}: a reference is a source or a callable, not a case file")
    return {"source": source.path, **{key: value for key, value in source.keys.items() if key in KERNEL_KEYS}}


def _split_reference(keys: Mapping[str, Any]) -> tuple[dict[str, Any], Function | None]:
    """The keys with a reference that the library can build, or without one and the callable."""
    others = {key: value for key, value in keys.items() if key != "reference"}
    reference = keys.get("reference")
    if isinstance(getattr(reference, "source", None), Source):
        return {**others, "reference": reference_keys(as_source(reference) or Source(None))}, None
    return (others, reference) if callable(reference) else (dict(keys), None)


def kernel_entry(session: Session, source: Source) -> Entry:
    keys, reference = _split_reference(source.keys)
    writer = CaseWriter(session.server)
    entry = Entry(writer.write(Source(source.path, keys)), _arrays.common_device(writer.arrays))
    return _finish(session, entry, {name: array.layout for name, array in writer.arrays.items()}, reference)


def callable_case(
    session: Session, call: Call, arrays: Mapping[str, Array], host: str, keys: Mapping[str, Any]
) -> dict[str, Any]:
    args: dict[str, Any] = {name: array.without_records() for name, array in arrays.items()}
    for name, layout in call.outputs.items():
        args[name] = f"out:[{','.join(map(str, layout.buffer_shape))}]"
    parameters = {name: {"role": role} for name, role in call.roles.items()}

    # Expressions, such as those of `work`, see the numbers among the arguments.
    scalars = {name: value for name, value in call.arguments.items() if isinstance(value, numbers.Real)}
    scalars = {name: value for name, value in scalars.items() if name not in keys.get("defines", ())}
    own = Source(None, {"host": host, "args": args, "let": scalars, "parameters": parameters or None})
    return CaseWriter(session.server).write(own.with_keys(keys))


def is_triton_kernel(function: Any) -> bool:
    return type(function).__module__.startswith("triton") and hasattr(function, "arg_names")


def _triton_launcher(kernel: Any, grid: Any, names: Mapping[str, Any]) -> Function:
    if grid is None:
        raise BadInput("grid: a Triton kernel needs one, as numbers, as expressions, or as a function of its arguments")
    axes = grid if isinstance(grid, (tuple, list)) else (grid,)
    known: dict[str, tuple[int, ...]] = {}

    def launch(**arguments: Any) -> None:
        if callable(grid):
            kernel[grid](**arguments)
            return

        values = {
            name: macro_text(value, name)
            for name, value in {**names, **arguments}.items()
            if isinstance(value, numbers.Real)
        }
        if repr(values) not in known:
            known[repr(values)] = tuple(_library.call("count", text=str(axis), names=values) for axis in axes)
        kernel[known[repr(values)]](**arguments)

    launch.__name__ = getattr(kernel, "fn", kernel).__name__
    return launch


def callable_entry(
    session: Session, function: Function, keys: Mapping[str, Any], choices: Mapping[str, list[Any]] = {}
) -> Entry:
    """A callable that is run as a kernel is: `args` and `defines` are its keywords, and so are a search's `choices`."""
    keys, reference = _split_reference(keys)
    if is_triton_kernel(function):
        function = _triton_launcher(function, keys.pop("grid", None), keys.get("let", {}))
    refuse_kernel_keys(keys.keys() - {"args", "defines", "let"})

    arguments = {**keys.pop("args", {}), **keys.pop("defines", {})}
    arguments = {name: _dense_unless_strided(value, name) for name, value in arguments.items() if name not in choices}
    call, arrays = take_arrays(arguments, 0)
    by_text = {name: {choice_text(value): value for value in values} for name, values in choices.items()}

    rehearsal = _first_rehearsal(function, call, arrays, choices)
    call.roles = dict.fromkeys(rehearsal.written, "in-out")
    call.outputs = (
        rehearsal.outputs if set(rehearsal.returned_inputs) != rehearsal.written or not rehearsal.written else {}
    )
    settle_device(call)

    def keywords(defines: dict[str, str]) -> dict[str, Any]:
        return {name: by_text[name][text] for name, text in defines.items() if name in by_text}

    host = session.server.add(display_name(function), Candidate(function, call, session.server.transfer, keywords))
    entry = Entry(callable_case(session, call, arrays, host, keys), call.device, host)
    return _finish(session, entry, {**call.inputs, **call.outputs}, reference)


def choice_text(value: Any) -> str:
    if isinstance(value, (tuple, list)):
        return "x".join(map(str, value))  # a block
    return macro_text(value, "params") if isinstance(value, (numbers.Real, str)) else str(value)


def _dense_unless_strided(value: Any, name: str) -> Any:
    if isinstance(value, Strided):
        return value.value
    return kernel_array(value, name).native if _arrays.library_of(value) else value


def _first_rehearsal(
    function: Function, call: Call, arrays: Mapping[str, Array], choices: Mapping[str, list[Any]]
) -> Any:
    """With the parameters' first values, or else their second, and so on, since some configurations may not work."""
    attempts = max(map(len, choices.values()), default=1)
    for attempt in range(attempts):
        try:
            return rehearse(
                function,
                call,
                arrays,
                {name: values[min(attempt, len(values) - 1)] for name, values in choices.items()},
            )
        except Exception as error:
            if attempt == attempts - 1:
                raise LaunchFailed(f"{display_name(function)} raised {type(error).__name__}: {error}") from error


def settle_device(call: Call) -> None:
    """A call with no array among its arguments runs where its results lie."""
    if not call.inputs:
        call.device = max((layout.device for layout in call.outputs.values()), default=HOST)


def _with_defaults(call: Call, stated: Mapping[str, Any]) -> dict[str, Any]:
    """A Python number is a double whatever it was computed in, so there the inputs' type sets the tolerance."""
    keys = {"vary": "all", **stated}
    floats = [layout.scalar for layout in call.inputs.values() if layout.scalar in _arrays.FLOAT_BYTES]
    widest = max(floats, key=_arrays.FLOAT_BYTES.__getitem__, default="f64")
    doubles = [name for name, layout in call.outputs.items() if (layout.scalar, layout.shape) == ("f64", ())]
    if not doubles or widest == "f64" or "precision" in keys:
        return keys
    if len(doubles) == len(call.outputs):
        return {**keys, "precision": widest}

    # `precision` would also loosen the arrays beside the numbers.
    rtol = keys.get("rtol", {})
    if isinstance(rtol, Mapping) and "all" not in rtol and widest in _NUMBER_RTOL:
        keys["rtol"] = {**dict.fromkeys(doubles, _NUMBER_RTOL[widest]), **rtol}
    return keys


class Problem:
    """Inputs and a reference, on which any number of candidates are called alike."""

    def __init__(
        self,
        session: Session,
        reference: Function,
        arguments: dict[str, Any],
        positional_count: int,
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self.session = session
        self.call, self.arrays = take_arrays(arguments, positional_count)
        self._arguments = arguments
        self._reference = reference
        self._prepare = prepare
        self.call_reference = CallReference(reference, self.call, self.arrays, session.server.transfer, prepare=prepare)
        self._served_reference: str | None = None
        self._thresholds: list[float] | None = None
        self._uncompared: dict[str, str] = {}
        self.returned_inputs: set[str] = set()

    def rehearse_reference(self, counts_gradients: bool = True) -> Rehearsal:
        """Learns what the reference writes and returns. Candidates may write no more, and must return the same."""
        self._prepare()
        rehearsal = rehearse(self._reference, self.call, self.arrays)
        self.call.outputs = dict(rehearsal.outputs)
        for name, layout in rehearsal.gradients.items() if counts_gradients else ():
            output = unused_name(f"{name}_grad", [*self.call.arguments, *self.call.inputs, *self.call.outputs])
            self.call.gradients[output] = name
            self.call.outputs[output] = layout

        if not self.call.outputs and not rehearsal.written:
            raise BadInput(
                f"{display_name(self._reference)} returns no array or number, and changes none of its inputs"
            )

        self.call.roles = dict.fromkeys(rehearsal.written, "in-out")
        self._uncompared = rehearsal.uncompared
        self.returned_inputs = rehearsal.returned_inputs & rehearsal.written
        settle_device(self.call)
        return rehearsal

    def _with_thresholds(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        if "thresholds" in keys or keys.get("quick") or keys.get("vary", "all") != "all":
            return dict(keys)

        if self._thresholds is None:
            self._prepare()
            self._thresholds = find_thresholds(self._reference, self.call, self.arrays)
        return {**keys, "thresholds": self._thresholds or None}

    def served_reference(self) -> str:
        if self._served_reference is None:
            self._served_reference = self.session.server.add(display_name(self._reference), self.call_reference)
        return self._served_reference

    def entry_at(self, host: str, call: Call, keys: Mapping[str, Any], is_checked: bool = True) -> Entry:
        """For a callable that is already served, here or by another process."""
        keys = _with_defaults(call, {key: value for key, value in keys.items() if key not in KERNEL_KEYS})
        if is_checked:
            keys = {**self._with_thresholds(keys), "reference": self.served_reference()}
        case = callable_case(self.session, call, self.arrays, host, keys)
        return Entry(case, call.device, host, uncompared=self._uncompared if is_checked else {})

    def baseline_entry(self, name: str, keys: Mapping[str, Any]) -> Entry:
        candidate = Candidate(self._reference, self.call, self.session.server.transfer, prepare=self._prepare)
        return self.entry_at(self.session.server.add(name, candidate), self.call, keys, is_checked=False)

    def callable_entry(self, name: str, function: Function, keys: Mapping[str, Any], model: Rehearsal) -> Entry:
        """`model` is the reference's rehearsal."""
        try:
            rehearsal = rehearse(function, self.call, self.arrays)
        except Exception:
            own_outputs = self.call.outputs  # its first launch raises the same, into its result
        else:
            own_outputs = rehearsal.outputs
            self.call_reference.shared_memory += [
                each for each in model.memory if any(map(each.overlaps, rehearsal.memory))
            ]

        call = candidate_call(self.call, own_outputs)
        if not own_outputs and len(self.returned_inputs) == len(call.outputs):
            # Both work in place, and only the reference also returns what it wrote.
            self.call.outputs = call.outputs = {}
        return self.entry_at(
            self.session.server.add(name, Candidate(function, call, self.session.server.transfer)), call, keys
        )

    def kernel_entry(self, source: Source, parameters: list[str], is_checked: bool = True) -> Entry:
        homes = bind_to_parameters(list(self._arguments), parameters, source)
        bound = {homes[name]: value for name, value in self._arguments.items()}

        # An array that is given twice is one buffer, as it is for a callable.
        buffers: dict[str, str] = {}
        for name, tree in self.call.arguments.items():
            if not isinstance(tree, Placeholder) or homes[name] not in parameters:
                continue
            if tree.name in buffers:
                bound[homes[name]] = f"@{buffers[tree.name]}"
            else:
                buffers[tree.name] = homes[name]

        inputs = {
            "args": {name: value for name, value in bound.items() if name in parameters},
            "let": {
                name: value
                for name, value in bound.items()
                if name not in parameters and isinstance(value, numbers.Real)
            },
            "vary": "all",
        }

        keys = self._with_thresholds(source.keys) if is_checked else source.keys
        writer = CaseWriter(self.session.server)
        entry = Entry(writer.write(Source(source.path, inputs).with_keys(keys)), self.call.device, homes=buffers)
        if is_checked:
            served = CallReference(
                self._reference, replace(self.call, gradients={}), self.arrays, self.session.server.transfer, buffers
            )
            entry.case["keys"]["reference"] = self.session.server.add(display_name(self._reference), served)
        return entry


def bind_to_parameters(names: list[str], parameters: list[str], source: Source) -> dict[str, str]:
    """From each input's name to the kernel's: the same where the names agree, and else by position."""
    stated = {*source.keys.get("args", ()), *source.keys.get("let", ())}
    free = [parameter for parameter in parameters if parameter not in stated]
    if set(names) <= set(parameters) or set(free) <= set(names):
        return {name: name for name in names}
    if len(names) > len(free):
        raise BadInput(f"inputs: there are {len(names)}, and {source.path} takes only ({', '.join(free)})")
    return dict(zip(names, free))
