"""A Python callable as the step of a case, or as its reference. The library checks and times it as it does a kernel."""

from __future__ import annotations

import math
import numbers
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from types import FrameType
from typing import Any

import numpy as np

from . import _arrays, _library, _trees
from ._arrays import FLOAT_BYTES, HOST, Array, Layout, Memory
from ._calls import Call, Function, writing_back
from ._errors import BadInput
from ._serving import functions
from ._serving.channel import Message
from ._serving.transfer import Transfer, copy, duplicate, read_bytes

# Of outputs up to this size, several freed blocks are poisoned, in case the callable takes some for its temporaries.
_SMALL_OUTPUT_BYTES = 64 << 20


class Wrong(Exception):
    """A fault that only this side can see."""

    def __init__(self, kind: str, argument: str | None, message: str) -> None:
        self.finding = {"kind": kind, "argument": argument, "message": message}


def may_stand_for(layout: Layout, expected: Layout, call: Call) -> bool:
    """Whether a candidate may return this where the reference returns `expected`."""
    if (layout.shape, layout.buffer_shape) != (expected.shape, expected.buffer_shape):
        return False

    # The tolerance follows the type, so a candidate may not choose floats for integers, which are compared exactly,
    # nor a narrow type that nothing else in the problem has.
    if layout.scalar in FLOAT_BYTES and expected.scalar not in FLOAT_BYTES:
        return False

    is_narrower = FLOAT_BYTES.get(layout.scalar, 8) < FLOAT_BYTES.get(expected.scalar, 0)
    input_scalars = {each.scalar for each in call.inputs.values()} & FLOAT_BYTES.keys()
    return not is_narrower or layout.scalar in input_scalars or (layout.scalar == "f32" and "f64" not in input_scalars)


def _resampled(array: Array, shape: tuple[int, ...]) -> Array:
    """Evenly spaced items of a result whose size depends on the inputs, to fill a buffer of the size that it first had.

    Results of different sizes give different items.
    """
    memory, item_bytes, count = array.contiguous().memory, array.layout.item_bytes, math.prod(shape)
    items = read_bytes(memory, memory.size).reshape(-1, item_bytes)
    if not len(items):
        items = np.zeros((1, item_bytes), np.uint8)
    chosen = items[np.linspace(0, len(items) - 1, count).round().astype(np.int64)]

    layout = replace(array.layout, shape=shape).dense()
    return Array(layout, duplicate(_arrays.describe(chosen).memory, layout), None)


def _is_plain_on_host(returned: Any) -> bool:
    leaves = [leaf for _, leaf in _trees.leaves(returned, "") if leaf is not None]
    return all(isinstance(leaf, numbers.Number) or _arrays.is_plain_on_host(leaf) for leaf in leaves)


class Candidate:
    """`keywords` makes further arguments of the case's macros. `forbidden` has the files and names of functions that it may not call, and
    `prepare` comes before each call, outside the timed span."""

    def __init__(
        self,
        function: Function,
        call: Call,
        transfer: Transfer,
        keywords: Callable[[dict[str, str]], dict[str, Any]] = lambda defines: {},
        forbidden: Collection[tuple[str, str]] = (),
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self._function = function
        self._call = call
        self._transfer = transfer
        self._keywords = keywords
        self._forbidden = forbidden
        self._prepare = prepare
        self._has_had_right_shapes = False
        self.returned_scalars: dict[str, str] = {}  # of its latest outputs

    def signature(self, _: Message) -> Message:
        call = self._call
        buffers = {**call.inputs, **call.outputs}
        parameters = [
            {"name": name, "type": layout.scalar, "is_const": name in call.inputs and name not in call.roles}
            for name, layout in buffers.items()
        ]
        return {"parameters": parameters, "device": call.device}

    def launch(self, request: Message) -> Message:
        loans = request["loans"]
        try:
            reply = self._launch(request, {name: self._transfer.borrow(loans[name], lasts=True) for name in loans})
        except Wrong as wrong:
            reply = {"finding": wrong.finding}
        return {**reply, "kept": {name: self._transfer.is_still_held(loan) for name, loan in loans.items()}}

    def _launch(self, request: Message, lent: dict[str, Memory]) -> Message:
        call = self._call
        moved = {
            name: duplicate(lent[name], each) for name, each in call.inputs.items() if each.device != lent[name].device
        }
        views = {name: _arrays.view(moved.get(name) or lent[name], layout) for name, layout in call.inputs.items()}
        invoke = call.apply(self._function, views, self._keywords(request["defines"]))

        self._prepare()
        if not request["is_timed"]:
            self._poison_free_memory(lent)
        threads = set(threading.enumerate())

        with writing_back(views):
            if not request["is_timed"]:
                reply = self._call_plain(invoke, lent)
            elif call.device == HOST:
                reply = self._time_on_host(invoke, lent)
            else:
                reply = self._time_on_device(invoke, lent, gate=not request["is_first"])

        # A first call may start the threads of a compiler or a library.
        if not request["is_first"] and set(threading.enumerate()) - threads:
            raise Wrong("untimed-work", None, "it returned while a thread that it had started was still running")
        for name, memory in moved.items():
            copy(lent[name], memory)
        if request["is_timed"]:
            self._poison_free_memory(None)
        return reply

    def _poison_free_memory(self, patterns: dict[str, Memory] | None) -> None:
        """An allocator hands a freed block to the next request of its size, so an empty array gets what we leave there.

        Between timed calls this comes before the cache is cleared, and so before the library has chosen its patterns.
        """
        blocks = []
        for name, layout in self._call.outputs.items():
            count = 3 if patterns and layout.span_bytes <= _SMALL_OUTPUT_BYTES else 1
            for _ in range(count if layout.library != "jax" and layout.span_bytes else 0):
                blocks.append(duplicate(patterns[name], layout) if patterns else _arrays.allocate(layout))
                if not patterns:
                    _library.poison(layout.device, blocks[-1].address, layout.span_bytes)

    def _call_plain(self, invoke: Callable[[], Any], lent: dict[str, Memory]) -> Message:
        outputs = self._describe_outputs(self._call_watched(invoke) if self._forbidden else invoke())
        self._store(outputs, lent)
        _arrays.wait(self._call.device)
        return {}

    def _call_watched(self, invoke: Callable[[], Any]) -> Any:
        called = []

        def notice(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and (frame.f_code.co_filename, frame.f_code.co_name) in self._forbidden:
                called.append(frame.f_code.co_name)

        earlier = sys.getprofile()
        sys.setprofile(notice)
        try:
            returned = invoke()
        finally:
            sys.setprofile(earlier)

        if called:
            raise Wrong("uses-reference", None, f"it calls the reference's own {called[0]}()")
        return returned

    def _time_on_host(self, invoke: Callable[[], Any], lent: dict[str, Memory]) -> Message:
        _library.start_timer(HOST, False)
        returned = invoke()
        elapsed_ns, method = _library.stop_timer(HOST, [])

        # Describing an array makes a lazy one compute, which must be timed.
        if self._call.outputs and not _is_plain_on_host(returned):
            outputs = self._describe_outputs(returned)
            _arrays.wait(_arrays.common_device(outputs))
            elapsed_ns, method = _library.stop_timer(HOST, [])
        else:
            outputs = self._describe_outputs(returned)

        self._store(outputs, lent)
        return {"elapsed_ns": elapsed_ns, "method": method}

    def _time_on_device(self, invoke: Callable[[], Any], lent: dict[str, Memory], gate: bool) -> Message:
        device, expected = self._call.device, self._call.outputs
        on_host = [lent[name] for name, each in expected.items() if each.device == HOST and each.span_bytes]
        copies: dict[str, _library.Copy] = {}

        _library.start_timer(device, gate)
        try:
            returned = invoke()
            # The host may have computed such a result after the device's last work. One more write ends the span here.
            if on_host:
                _library.poison(device, on_host[0].address, 1)

            outputs = self._describe_outputs(returned)
            for name, each in outputs.items():
                if each.layout.is_contiguous and each.layout.shape == expected[name].shape:
                    copies[name] = (lent[name].address, each.memory.address, each.memory.size)
        finally:
            elapsed_ns, method = _library.stop_timer(device, list(copies.values()))

        self._store({name: each for name, each in outputs.items() if name not in copies}, lent)
        return {"elapsed_ns": elapsed_ns, "method": method}

    def _describe_outputs(self, returned: Any) -> dict[str, Array]:
        expected = self._call.outputs
        if not expected:
            return {}  # it works in place, and may return anything, as a Triton launch does

        values = self._call.name_outputs(returned)
        if values.keys() != expected.keys():
            listed = ", ".join(values) or "nothing"
            raise Wrong("mismatch", None, f"it returns {listed}, and the reference returns {', '.join(expected)}")

        outputs = {}
        for name, value in values.items():
            try:
                outputs[name] = _arrays.describe(value)
            except BadInput as error:
                raise Wrong("mismatch", name, f"'{name}' is not usable: {error}") from None

        self.returned_scalars = {name: output.layout.scalar for name, output in outputs.items()}
        for name, output in outputs.items():
            layout = output.layout
            if layout.device == HOST and expected[name].device != HOST:
                raise Wrong("mismatch", name, f"'{name}' lies on the host, and the reference's on the GPU")

            # On other inputs the reference's size may be another one too.
            has_right_shape = layout.shape == expected[name].shape or self._has_had_right_shapes
            if not has_right_shape or layout.type_name != expected[name].type_name:
                raise Wrong(
                    "mismatch",
                    name,
                    f"'{name}' is {layout.type_name}{list(layout.shape)}, "
                    f"and should be {expected[name].type_name}{list(expected[name].shape)}",
                )

        self._has_had_right_shapes = True
        return outputs

    def _store(self, outputs: dict[str, Array], lent: dict[str, Memory]) -> None:
        for name, output in outputs.items():
            if not output.layout.is_contiguous:
                _arrays.wait(output.layout.device)
            shape = self._call.outputs[name].shape
            fitted = output.contiguous() if output.layout.shape == shape else _resampled(output, shape)
            copy(lent[name], fitted.memory)


class CallReference:
    """A reference that is called just as the candidate is. `homes` leads from its inputs' names to the case's."""

    def __init__(
        self,
        function: Function,
        call: Call,
        arrays: Mapping[str, Array],
        transfer: Transfer,
        homes: Mapping[str, str] | None = None,
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self._function = function
        self._call = call
        self._arrays = arrays
        self._transfer = transfer
        self._homes = homes
        self.shared_memory: list[Memory] = []  # outside the arguments, in which it and a candidate both answer
        self.has_changed_size = False
        self.resamples = False  # an answer of another size, which otherwise counts as none
        self._prepare = prepare

    def _buffers(self, request: Message) -> dict[str, Message]:
        """By the inputs' names. A workspace is missing, and so is what a kernel does not take."""
        buffers = {buffer["name"]: buffer for buffer in request["buffers"]}
        homes = {name: name for name in self._call.inputs} if self._homes is None else self._homes
        return {name: buffers[homes[name]] for name in self._call.inputs if homes.get(name) in buffers}

    def wants(self, request: Message) -> Message:
        buffers = self._buffers(request)
        return {"forms": {each["name"]: functions.form_for(self._call.inputs[name]) for name, each in buffers.items()}}

    def reference(self, request: Message) -> Message:
        self._transfer.forget_answers()
        buffers = self._buffers(request)
        views = {}
        for name, layout in self._call.inputs.items():
            if name not in buffers:
                views[name] = _arrays.view(duplicate(self._arrays[name].memory, layout), layout)
                continue

            layout = layout if self._homes is None else layout.dense()  # a kernel's buffers are contiguous
            is_widened = request["in_double"] and layout.scalar in FLOAT_BYTES
            views[name] = self._transfer.receive(buffers[name], layout.in_double() if is_widened else layout)

        self._prepare()
        function = functions.in_double(self._function) if request["in_double"] else self._function
        earlier = [(memory, read_bytes(memory, memory.size)) for memory in self.shared_memory]
        with writing_back(views):
            returned = self._call.apply(function, views)()
        _arrays.wait(self._call.device)

        if self._homes is not None:
            taken = {buffers[name]["name"]: views[name] for name in buffers}
            return self._transfer.offer_answers(functions.name_answers(returned, request, taken), request["folder"])

        answers = {name: _arrays.describe(views[name]) for name, role in self._call.roles.items() if role == "in-out"}
        if self._call.outputs:
            for name, value in self._call.name_outputs(returned).items():
                answers[name] = self._fitted(name, functions.describe_answer(name, value))

        # The candidate must not find the answer there.
        if earlier:
            answers = {
                name: replace(each, memory=duplicate(each.memory, each.layout)) for name, each in answers.items()
            }
        for memory, content in earlier:
            if not np.array_equal(read_bytes(memory, memory.size), content):  # a constant may be read-only
                copy(memory, _arrays.describe(content).memory)

        answers = {name: answer.without_records() for name, answer in answers.items()}
        return self._transfer.offer_answers(answers, request["folder"])

    def _fitted(self, name: str, answer: Array) -> Array:
        first = self._call.outputs.get(name, answer.layout)
        if answer.layout.shape == first.shape:
            return answer

        self.has_changed_size = True
        return _resampled(answer, first.shape) if self.resamples else answer


class NamedReference:
    """A reference whose parameters are bound to the case's names, as on the command line."""

    def __init__(self, function: Function, reader: functions.BufferReader, transfer: Transfer) -> None:
        self._function = function
        self._reader = reader
        self._transfer = transfer

    def wants(self, request: Message) -> Message:
        wants = functions.reference_wants(self._function, request)
        return {"forms": {name: self._reader.form(name, is_tensor) for name, is_tensor in wants.items()}}

    def reference(self, request: Message) -> Message:
        self._transfer.forget_answers()
        answers = functions.call_reference(self._function, request, self._reader)
        return self._transfer.offer_answers(answers, request["folder"])


class Outputs:
    """Takes what a case's launch left in the buffers that it may write."""

    def __init__(self, reader: functions.BufferReader) -> None:
        self._reader = reader
        self.arrays: dict[str, Any] = {}

    def wants(self, request: Message) -> Message:
        written = [buffer["name"] for buffer in request["buffers"] if buffer["is_writable"]]
        return {"forms": {name: self._reader.form(name) for name in written}}

    def outputs(self, request: Message) -> Message:
        self.arrays = {
            buffer["name"]: self._reader.read(buffer) for buffer in request["buffers"] if buffer["is_writable"]
        }
        return {}


def candidate_call(call: Call, own_outputs: Mapping[str, Layout]) -> Call:
    """The call with the candidate's own types for its outputs, where it may have them. Else its launch reports them."""
    outputs = dict(call.outputs)
    for name in outputs.keys() & own_outputs.keys():
        if may_stand_for(own_outputs[name], outputs[name], call):
            outputs[name] = own_outputs[name]
    return replace(call, outputs=outputs)
