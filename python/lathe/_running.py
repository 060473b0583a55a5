"""run, check and compare."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from . import _arrays, _extensions
from ._arrays import HOST, Layout
from ._calls import Function, display_name, name_inputs
from ._cases import Source, as_source
from ._constant_inputs import find_constants, values_near
from ._errors import BadInput
from ._kernel import Kernel
from ._problems import (
    KERNEL_KEYS,
    Entry,
    Problem,
    bind_to_parameters,
    callable_entry,
    kernel_entry,
    reference_keys,
    refuse_kernel_keys,
)
from ._results import Comparison, Result
from ._serving.transfer import copy
from ._session import Session, device_name

# On a GPU: until the median is known to 1%, which is soon.
_GPU_TIMING = {"precision": 0.01, "least_seconds": 0.005}


def resolve(subject: Any, keys: Mapping[str, Any], what: str) -> Source | Function:
    """A kernel with the keys on top of it, or a callable."""
    source = as_source(subject)
    if source is None and not callable(subject):
        raise BadInput(f"{what}: expected a callable, or the path of a source or a case, not {type(subject).__name__}")
    if source is None:
        function: Function = subject
        return function

    source = Source(source.path, keys).with_keys(source.keys) if what != "source" else source.with_keys(keys)
    return _extensions.load(source) if _extensions.is_meant(source) else source


def execute(
    session: Session, entries: Sequence[Entry], mode: str, device: str | None = None, in_process: bool = False
) -> list[Result]:
    """`mode` is once (one launch, with no check of values), check, or time."""
    home = max(entry.device for entry in entries)
    has_callable = any(entry.host for entry in entries)
    if has_callable and device not in (None, device_name(home)) and home != HOST:
        raise BadInput(f"device: a callable runs where its arrays lie, which is {device_name(home)}")

    uses_opencl = any(str(entry.case["keys"].get("source", "")).partition(":")[0].endswith(".cl") for entry in entries)
    replies = session.run(
        device or (None if uses_opencl else device_name(home)),
        in_process or has_callable,
        cases=[entry.case for entry in entries],
        mode=mode,
        timing={} if home == HOST else _GPU_TIMING,
    )
    return [entry.result(session, reply) for entry, reply in zip(entries, replies)]


def run(source: Any, /, *, device: str | None = None, in_process: bool = False, **keys: Any) -> Result:
    """Checks and times a kernel, as `lathe run` does. The keywords are a case's keys.

    `source` is a source, a case file, a Triton kernel or any other callable. Arrays among `args` are copied, so they stay
    as they are; what the kernel wrote is in the result's `outputs`. `reference` may be a callable, whose parameters are
    bound by name. A kernel that is wrong or faults gives a result that is not `ok`; bad input and a source that does not
    compile raise.
    """
    subject = resolve(source, keys, "source")
    with Session() as session:
        if isinstance(subject, Source):
            entry = kernel_entry(session, subject)
        else:
            entry = callable_entry(
                session, subject, _extensions.without_build_keys(keys) if as_source(source) else keys
            )
        result = execute(session, [entry], "time", device, in_process)[0]

    return result.raise_for_status() if result.status in ("bad-input", "compile-failed") else result


def _kernel_as_function(source: Source, parameters: list[str], names: list[str], device: str | None) -> Function:
    """Each call is one launch in the worker. It writes into its arguments, and returns the outputs that are not among them."""
    homes = bind_to_parameters(names, parameters, source)
    plain = Source(source.path, {key: value for key, value in source.keys.items() if key in KERNEL_KEYS})

    def launch(*positional: Any, **keywords: Any) -> Any:
        given = {homes[name]: value for name, value in {**dict(zip(names, positional)), **keywords}.items()}
        with Session() as session:
            entry = kernel_entry(session, plain.with_keys({"let": given}))
            outputs = execute(session, [entry], "once", device)[0].raise_for_status().outputs

        for name in given.keys() & outputs.keys():
            target = _arrays.describe(given[name], name)
            if not target.layout.is_contiguous:
                raise BadInput(f"{name}: an array that a reference kernel writes must be contiguous")
            copy(target.memory, _arrays.describe(outputs[name]).memory)
        return tuple(value for name, value in outputs.items() if name not in given)

    launch.__name__ = str(source.keys.get("kernel") or source.path)
    return launch


def _entries(
    session: Session,
    reference: Source | Function,
    candidates: Mapping[str, Source | Function],
    inputs: Any,
    keys: Mapping[str, Any],
    device: str | None,
    baseline: str | None = None,
) -> tuple[Problem, list[Entry]]:
    """An entry for the reference if it is to be timed as the `baseline`, and one for each candidate."""
    subjects = [reference, *candidates.values()]
    kernels = {
        id(each): Kernel(each, device, for_launching=False).parameters for each in subjects if isinstance(each, Source)
    }
    if not kernels:
        refuse_kernel_keys(keys)

    arguments, positional_count = name_inputs(inputs, reference)
    function = reference
    if isinstance(reference, Source):
        homes = bind_to_parameters(list(arguments), kernels[id(reference)], reference)
        arguments = {homes[name]: value for name, value in arguments.items()}
        function = _kernel_as_function(reference, kernels[id(reference)], list(arguments), device)
    assert callable(function)

    problem = Problem(session, function, arguments, positional_count)
    timed = subjects if baseline else subjects[1:]
    model = None if all(isinstance(each, Source) for each in timed) else problem.rehearse_reference()

    entries = []
    for name, candidate in candidates.items():
        if not isinstance(candidate, Source):
            assert model
            entries.append(problem.callable_entry(name, candidate, keys, model))
        elif isinstance(reference, Source):
            checked = candidate.with_keys(
                {
                    "reference": _as_reference(
                        reference, kernels[id(reference)], kernels[id(candidate)], candidate, arguments
                    )
                }
            )
            entries.append(problem.kernel_entry(checked, kernels[id(candidate)], is_checked=False))
        else:
            entries.append(problem.kernel_entry(candidate, kernels[id(candidate)]))

    if baseline and isinstance(reference, Source):
        entries.insert(0, problem.kernel_entry(reference, kernels[id(reference)], is_checked=False))
    elif baseline:
        entries.insert(0, problem.baseline_entry(baseline, keys))
    return problem, entries


def _buffers_of(problem: Problem, entry: Entry, result: Result) -> dict[str, tuple[str, Layout]]:
    """For each input whose values a case can state: its name there, and its layout."""
    inputs = problem.call.inputs
    if entry.homes is None:
        return {name: (name, layout) for name, layout in inputs.items()}

    # A kernel may take the array as vectors or structs, of which there are fewer.
    counts = {argument["name"]: argument.get("count") for argument in result["arguments"]}
    return {
        name: (home, inputs[name].dense())
        for name, home in entry.homes.items()
        if counts.get(home) == math.prod(inputs[name].shape)
    }


def _fails_on_moved_constants(
    problem: Problem, entry: Entry, passed: Result, constants: Mapping[str, float], device: str | None
) -> Result | None:
    """A candidate's result if it is right only while its constant inputs keep their values.

    It is enough to be right on fractions or on whole numbers, since a weight may not be zero and a mask may not be 0.9.
    """
    buffers = _buffers_of(problem, entry, passed)
    constants = {name: value for name, value in constants.items() if name in buffers}
    if not constants:
        return None

    keys = entry.case["keys"]
    for keeps_whole in (False, True):
        moved = {
            buffers[name][0]: values_near(value, buffers[name][1], keeps_whole) for name, value in constants.items()
        }
        case = {**entry.case, "keys": {**keys, "args": {**keys["args"], **moved}, "check-budget": "0"}}
        result = execute(problem.session, [Entry(case, entry.device, entry.host)], "check", device)[0]
        if not any(finding.kind == "mismatch" for finding in result.findings):
            return None

    listed = " and ".join(f"'{name}' (all {value:g})" for name, value in constants.items())
    advice = '\nif it need be right only for the given values, pass vary="random"'
    return _in_context(result, f"with other values in {listed}", advice)


def _fails_on_other_sizes(problem: Problem, entry: Entry, device: str | None) -> Result | None:
    """A callable's result if it is wrong on a draw that changes the size of the answer, as any draw does for a filter.

    This is a pass of its own, since resampled answers would spoil the tolerances that the library takes from nudges.
    """
    problem.call_reference.resamples = True
    result = execute(problem.session, [entry], "check", device)[0]
    problem.call_reference.resamples = False

    if not any(finding.kind == "mismatch" and "draw" in finding for finding in result.findings):
        return None
    return _in_context(result, "with results of another size resampled to the first", "")


def _in_context(result: Result, context: str, advice: str) -> Result:
    record = dict(result)
    record["findings"] = [
        {**finding, "message": f"{context}, {finding['message']}{advice}"} for finding in record["findings"]
    ]
    return Result(record, {}, result.printed)


def judge_entries(problem: Problem, entries: Sequence[Entry], mode: str, device: str | None = None) -> list[Result]:
    """Runs the entries, and tries the candidates that pass with answers of other sizes and with other constants."""
    results = execute(problem.session, entries, mode, device)

    def is_varied(entry: Entry) -> bool:
        keys = entry.case["keys"]
        return "reference" in keys and keys["vary"] == "all" and keys.get("quick") != "true"

    passed = [index for index, entry in enumerate(entries) if results[index].ok and is_varied(entry)]
    constants = find_constants(problem.call, problem.arrays) if passed else {}
    has_changed_size = problem.call_reference.has_changed_size

    for index in passed:
        entry = entries[index]
        failure = _fails_on_other_sizes(problem, entry, device) if has_changed_size and entry.host else None
        if failure is None:
            failure = _fails_on_moved_constants(problem, entry, results[index], constants, device)
        if failure is not None:
            results[index] = failure
    return results


def _as_reference(
    reference: Source, own: list[str], theirs: list[str], candidate: Source, arguments: dict[str, Any]
) -> dict[str, Any]:
    """The keys of a reference kernel, with a bridge from each of its names to the candidate's."""
    keys = reference_keys(reference)
    stated = {name: value for name, value in keys.pop("args", {}).items() if name not in theirs}
    homes = bind_to_parameters(list(arguments), theirs, candidate)
    bridges = {
        name: f"@{home}" if _arrays.is_array(arguments[name]) else arguments[name]
        for name, home in homes.items()
        if name != home and name in own
    }
    return {**keys, "args": {**stated, **bridges} or None}


def _candidate_name(subject: Source | Function) -> str:
    return str(subject.path) if isinstance(subject, Source) else display_name(subject)


def check(candidate: Any, reference: Any, inputs: Any = (), /, *, device: str | None = None, **keys: Any) -> Result:
    """Tries to make the candidate disagree with the reference, and raises CheckFailed if it does.

    Both are callables or kernels. `inputs` is a tuple of arguments or a dict of keywords; its arrays stay as they are.
    The keywords are a case's keys, such as `rtol`, or a kernel's `block` and `overall`.
    """
    subject, right = resolve(candidate, keys, "candidate"), resolve(reference, keys, "reference")
    if any(as_source(each) for each in (candidate, reference)) and callable(subject) and callable(right):
        keys = _extensions.without_build_keys(keys)

    with Session() as session:
        problem, entries = _entries(session, right, {_candidate_name(subject): subject}, inputs, keys, device)
        result = judge_entries(problem, entries, "check", device)[0]
    return result.raise_for_status()


def compare(
    candidates: Mapping[str, Any], inputs: Any = (), /, *, device: str | None = None, **keys: Any
) -> Comparison:
    """Checks each candidate against the first, and then times them in turn. One that fails gets no time."""
    if not isinstance(candidates, Mapping) or not candidates:
        raise BadInput("candidates: expected a dict from names to callables or kernels, with at least one")
    subjects = {str(name): resolve(subject, keys, str(name)) for name, subject in candidates.items()}
    names = list(subjects)

    with Session() as session:
        others = {name: subjects[name] for name in names[1:]}
        problem, entries = _entries(session, subjects[names[0]], others, inputs, keys, device, baseline=names[0])
        results = judge_entries(problem, entries, "time", device)

    for result in results:
        if result.status == "bad-input":
            result.raise_for_status()
    return Comparison(dict(zip(names, results)))
