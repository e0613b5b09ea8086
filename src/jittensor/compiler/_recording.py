"""What a trace saw: operator calls on numbered blocks of memory. It holds no tensor, and views leave no mark on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.storage import UntypedStorage
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.plan import Buffer, Origin


def block_of(buffer: Buffer) -> int:
    return buffer.origin.position


def buffer_in(block: int, spec: Spec, offset: int = 0) -> Buffer:
    return Buffer(spec, Origin(False, block), offset)


def bytes_spec(length: int, device: devices.device) -> Spec:
    return Spec.of((length,), dtypes.uint8, device)


def length_of(spec: Spec) -> int:
    return spec.extent * spec.dtype.itemsize


def view_key(buffer: Buffer) -> tuple[Any, ...]:
    """Equal for buffers that are the same elements in the same order."""
    steps = tuple([step if size > 1 else 0 for size, step in zip(buffer.shape, buffer.strides, strict=True)])
    return block_of(buffer), buffer.offset, buffer.dtype, buffer.shape, steps


class OperatorCall(NamedTuple):
    """A `Buffer` stands for each tensor."""

    operator: Operator
    arguments: tuple[Any, ...]
    results: tuple[Buffer, ...]


class Callback(NamedTuple):
    """Python that a replay calls, with its inputs and a tensor for each of `buffers`. It may write to all of them."""

    name: str
    function: Callable[..., None]
    buffers: tuple[Buffer, ...]


@dataclass
class Recording:
    blocks: list[Spec] = field(default_factory=list)
    calls: list[OperatorCall | Callback] = field(default_factory=list)
    # The blocks that each replay is given, in order.
    inputs: list[int] = field(default_factory=list)
    # The inputs that seldom change, so that what is computed from them alone is worth keeping.
    weights: set[int] = field(default_factory=set)
    # What Python wrote, as for `tensor([1, 2])`. No call writes to these.
    constants: dict[int, UntypedStorage] = field(default_factory=dict)
    # The blocks that outlive a replay: in a storage each, or together, for the backward pass.
    outputs: set[int] = field(default_factory=set)
    saved: set[int] = field(default_factory=set)

    def add_block(self, length: int, device: devices.device) -> int:
        self.blocks.append(bytes_spec(length, device))
        return len(self.blocks) - 1
