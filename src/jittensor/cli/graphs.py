"""Compiled functions in manifests. What is kept is the trace; each release fuses it in its own way as it warms."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jittensor.cli import manifest
from jittensor.cli.calls import UNLIKE_ARCHITECTURES, moved, planned_form, units_of_steps
from jittensor.cli.errors import CALL_ERRORS
from jittensor.cli.manifest import Call, Record
from jittensor.codegen.loader import Unit
from jittensor.compiler import _replay
from jittensor.compiler._native import SERIES
from jittensor.compiler._program import Lowered, lowered
from jittensor.compiler._recorder import MAX_CALLS
from jittensor.compiler._recording import Callback, OperatorCall, Recording, block_of, buffer_in, length_of
from jittensor.core import devices, dtypes, state
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer
from jittensor.dispatch.planning import leaves
from jittensor.runtime.launch import Launch, needed_units

# The lists of blocks, under the same names in a record and in a `Recording`.
_ROLES = ("inputs", "weights", "constants", "outputs", "saved")


def encode(recording: Recording) -> Record:
    default_dtype, calls = state.get_default_dtype(), []
    for call in recording.calls:
        if isinstance(call, Callback):
            calls.append({"opaque": manifest.encode_value(call.buffers)})
        else:
            record = manifest.encode(Call(call.operator, call.arguments, default_dtype))
            calls.append({"op": record["op"], "args": record["args"], "results": manifest.encode_value(call.results)})
    blocks = [{"bytes": each.numel, "device": str(each.device)} for each in recording.blocks]
    roles = {role: sorted(getattr(recording, role)) for role in _ROLES}
    return {"default_dtype": default_dtype.name, "blocks": blocks, **roles, "calls": calls}


def _tensors_in(value: Any, depth: int = 2) -> list[Any]:
    if isinstance(value, list) and depth:
        return [tensor for item in value for tensor in _tensors_in(item, depth - 1)]
    return [value] if isinstance(value, dict) and "block" in value else []


def _nothing(*arguments: Any) -> None:
    pass


class _Reader:
    """Makes a recording that can be planned, but never run: it has no constants' values and no Python."""

    def __init__(self, record: Record, device: devices.device | None, skip: Callable[[str, Exception], None]) -> None:
        self.default_dtype, self.device, self.skip = record["default_dtype"], device, skip
        self.recording = recording = Recording()
        if self.default_dtype not in dtypes.BY_NAME:
            raise ValueError(f"there is no dtype {self.default_dtype!r}")
        if len(record["calls"]) > MAX_CALLS + 1:  # the last may set gradients
            raise ValueError(f"it has more than {MAX_CALLS:,} calls")
        self.homes = []
        for number, block in enumerate(record["blocks"]):
            try:
                self.homes.append(manifest.decode_value(block["device"], "Device"))
                recording.add_block(manifest.decode_value(block["bytes"], "int"), device or self.homes[-1])
            except (KeyError, TypeError, ValueError, RuntimeError):
                raise ValueError(f"block {number} has no valid size and device") from None
        inputs, weights, constants, outputs, saved = [dict.fromkeys(map(self.block, record[role])) for role in _ROLES]
        if not weights.keys() <= inputs.keys() or constants.keys() & inputs.keys():
            raise ValueError("each weight must be an input, and no constant can be")
        recording.inputs, recording.weights, recording.constants = list(inputs), set(weights), constants  # type: ignore[assignment]
        recording.outputs, recording.saved = set(outputs), set(saved)
        recording.calls = list(map(self.call, record["calls"]))

    def block(self, number: Any) -> int:
        if number.__class__ is not int or not 0 <= number < len(self.homes):
            raise ValueError(f"there is no block {number!r:.40}")
        return number

    def buffer(self, tensor: Any) -> Buffer:
        try:
            spec, offset = manifest.decode_value(tensor, "Tensor"), manifest.decode_value(tensor["offset"], "int")
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise ValueError("a tensor has no valid dtype, shape, strides, device or offset") from None
        block = self.block(tensor.get("block"))
        fits = not spec.numel or offset + length_of(spec) <= self.recording.blocks[block].numel
        if offset < 0 or not fits or spec.device is not self.homes[block]:
            raise ValueError(f"a tensor lies outside block {block}")
        return buffer_in(block, Spec.of(spec.shape, spec.dtype, self.device or spec.device, spec.strides), offset)

    def placed(self, value: Any) -> Any:
        return tuple(map(self.placed, value)) if isinstance(value, list) else value and self.buffer(value)

    def call(self, record: Any) -> OperatorCall | Callback:
        match record:
            case {"opaque": list(tensors)}:
                return Callback("opaque", _nothing, tuple(map(self.buffer, tensors)))
            case {"op": str(name), "args": dict(given), "results": list(tensors)}:
                results = tuple(map(self.buffer, tensors))
            case _:
                raise ValueError('a call has neither "opaque", nor "op", "args" and "results"')
        try:
            call = manifest.decode({**record, "default_dtype": self.default_dtype})
            operator = planned_form(call.operator)
        except CALL_ERRORS as error:
            # The rest of the graph still fuses as it did.
            self.skip(name, error)
            return Callback("opaque", _nothing, (*map(self.buffer, _tensors_in(list(given.values()))), *results))
        arguments = list((moved(call, self.device) if self.device else call).arguments)
        for position in operator.tensor_positions:
            arguments[position] = self.placed(given.get(operator.schema.arguments[position].name))
        return OperatorCall(operator, tuple(arguments), results)


def decode(record: Record, skip: Callable[[str, Exception], None], device: devices.device | None = None) -> Recording:
    """The trace in a record from `manifest.read`, perhaps moved to a device. It sets the default dtype.

    `skip` hears of each call that this release cannot make. A graph that makes no sense raises.
    """
    recording = _Reader(record, device, skip).recording
    if (default_dtype := dtypes.BY_NAME[record["default_dtype"]]) is not state.get_default_dtype():
        state.set_default_dtype(default_dtype)
    return recording


def uses_cuda(record: Record) -> bool:
    return any(isinstance(each, dict) and str(each.get("device")).startswith("cuda") for each in record["blocks"])


def _units(steps: Iterable[Lowered]) -> list[Unit]:
    actions = [action for each in steps for action in each.actions]
    has_series = any(isinstance(each, Launch) and each.device is devices.CPU for each in actions)
    return units_of_steps(actions) + (needed_units(SERIES) if has_series else [])


def units_of(recording: Recording) -> list[Unit]:
    """The code that its replays need. It allocates nothing."""
    graph, constant = _replay.optimised(recording)
    return _units(lowered(graph, constant + graph.steps))


@contextlib.contextmanager
def watching(see: Callable[[_replay.Replay], None]) -> Iterator[None]:
    _replay.observers.append(see)
    try:
        yield
    finally:
        _replay.observers.remove(see)


class Selection:
    """Of the traces that need the same kernels, as for many sequence lengths, it keeps the first and the largest."""

    def __init__(self) -> None:
        self._first: dict[object, Record] = {}
        self._largest: dict[object, tuple[int, Record]] = {}

    def add(self, replay: _replay.Replay) -> None:
        recording, units = replay.recording, frozenset(_units(replay.prelude.steps + replay.main.steps))
        if any(each.device.type == "cuda" for each in recording.blocks):
            from jittensor.runtime.cuda import session

            for architecture in UNLIKE_ARCHITECTURES:
                with session.assuming(architecture):
                    units = units.union(units_of(recording))
        calls = [each for each in recording.calls if isinstance(each, OperatorCall)]
        size = sum([recording.blocks[block_of(each)].numel for call in calls for each in leaves(call.results)])
        if units and (units not in self._largest or size > self._largest[units][0]):
            self._largest[units] = size, encode(recording)
            self._first.setdefault(units, self._largest[units][1])

    def records(self) -> list[Record]:
        """Those that matter most come first."""
        return [*self._first.values(), *[record for _, record in list(self._largest.values())]]
