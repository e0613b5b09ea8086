"""What a reduction reads: a tensor, or a pointwise function of tensors that all have the same strides."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import each, is_pointer, splat
from jittensor.dispatch.plan import Buffer


class Source(NamedTuple):
    """Without a function, it has one operand."""

    function: Any
    operands: Any

    @staticmethod
    def of(x: Buffer) -> Source:
        return Source(None, (x,))


def _operand(operand: Any, read: Any, *where: Any) -> Any:
    return read(operand, *where) if is_pointer(operand) else operand


def elements(source: Any, width: int, read: Any, *where: Any) -> Any:
    """`read(pointer, *where)` gives `width` elements of each operand."""
    if source.function is None:
        return read(source.operands[0], *where)
    return splat(source.function(*each(_operand, source.operands, read, *where)), width)
