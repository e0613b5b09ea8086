"""Gradients packed into one tensor, which is reduced as a whole."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor, allocate, on_storage


class GradBucket:
    """What a communication hook is given. Its parameters have one dtype and device."""

    def __init__(self, index: int, parameters: Sequence[Tensor], is_last: bool) -> None:
        self._index, self._parameters, self._is_last = index, list(parameters), is_last
        self._buffer = allocate(parameters[0]._spec.new((sum([each.numel() for each in parameters]),)))
        self._gradients, offset = [], 0
        for parameter in parameters:
            # No views, so that `detach_` works, and a write to one is not a write to all.
            gradient = on_storage(parameter._spec.like(), self._buffer._storage, offset)
            self._gradients.append(gradient.data)
            offset += parameter.nbytes

    def index(self) -> int:
        return self._index

    def is_last(self) -> bool:
        return self._is_last

    def parameters(self) -> list[Tensor]:
        return list(self._parameters)

    def buffer(self) -> Tensor:
        """This rank's gradients, end to end."""
        return self._buffer

    def gradients(self) -> list[Tensor]:
        """Each parameter's part of the buffer."""
        return list(self._gradients)

    def set_buffer(self, buffer: Tensor) -> None:
        if buffer is not self._buffer:
            if not isinstance(buffer, Tensor) or buffer.shape != self._buffer.shape:
                raise TypeError(f"GradBucket: expected a tensor of {len(self._buffer)} elements, got {buffer!r}")
            self._buffer.copy_(buffer.detach())
