"""A Python callable as the step of a case, or as its reference. The library checks and times it as it does a kernel."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from types import FrameType
from typing import Any

from . import _arrays, _library
from ._arrays import FLOAT_BYTES, HOST, Array, Layout, Memory
from ._calls import Call, Function
from ._errors import BadInput
from ._serving import functions
from ._serving.channel import Message
from ._serving.transfer import Transfer, copy, duplicate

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

        reply = (
            self._call_timed(invoke, lent, not request["is_first"])
            if request["is_timed"]
            else self._call_plain(invoke, lent)
        )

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

    def _call_timed(self, invoke: Callable[[], Any], lent: dict[str, Memory], gate: bool) -> Message:
        device = self._call.device
        outputs: dict[str, Array] = {}
        copies: list[_library.Copy] = []

        _library.start_timer(device, gate)
        try:
            returned = invoke()
            # Describing an array makes a lazy one compute, which must be timed. NumPy's own are never lazy.
            is_plain = device == HOST and (returned is None or _arrays.is_plain_on_host(returned))
            if not is_plain:
                outputs = self._describe_outputs(returned)
                copies = [
                    (lent[name].address, each.memory.address, each.memory.size)
                    for name, each in outputs.items()
                    if device != HOST and each.layout.is_contiguous
                ]
                if device == HOST:
                    _arrays.wait(_arrays.common_device(outputs))
        finally:
            elapsed_ns, method = _library.stop_timer(device, copies)

        if is_plain:
            outputs = self._describe_outputs(returned)
        self._store(
            {name: each for name, each in outputs.items() if device == HOST or not each.layout.is_contiguous}, lent
        )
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
            if (layout.shape, layout.type_name) != (expected[name].shape, expected[name].type_name):
                raise Wrong(
                    "mismatch",
                    name,
                    f"'{name}' is {layout.type_name}{list(layout.shape)}, "
                    f"and should be {expected[name].type_name}{list(expected[name].shape)}",
                )
        return outputs

    def _store(self, outputs: dict[str, Array], lent: dict[str, Memory]) -> None:
        for name, output in outputs.items():
            if not output.layout.is_contiguous:
                _arrays.wait(output.layout.device)
            copy(lent[name], output.contiguous().memory)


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
        returned = self._call.apply(function, views)()
        _arrays.wait(self._call.device)

        if self._homes is not None:
            taken = {buffers[name]["name"]: views[name] for name in buffers}
            return self._transfer.offer_answers(functions.name_answers(returned, request, taken), request["folder"])

        answers = {name: _arrays.describe(views[name]) for name, role in self._call.roles.items() if role == "in-out"}
        if self._call.outputs:
            for name, value in self._call.name_outputs(returned).items():
                answers[name] = functions.describe_answer(name, value)
        answers = {name: answer.without_records() for name, answer in answers.items()}
        return self._transfer.offer_answers(answers, request["folder"])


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
