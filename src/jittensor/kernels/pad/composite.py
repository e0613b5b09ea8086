from __future__ import annotations

from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.arrange.meta import margins

_OPERATORS = {"reflect": "reflection_pad{}d", "replicate": "replication_pad{}d", "circular": "_pad_circular"}


def circular(self: Tensor, pad: Shape) -> Tensor:
    if len(pad) % 2 or self.ndim - len(pad) // 2 not in (1, 2) or not pad:
        raise RuntimeError(f"expected pairs of paddings for all but one or two dimensions, but got {list(pad)}")
    sides = list(enumerate(margins(pad, self.ndim)))[-len(pad) // 2 :]
    for dim, (before, after) in reversed(sides):
        kept = self.shape[dim] + min(before, 0) + min(after, 0)
        if kept < 0:
            raise RuntimeError(f"the padding ({before}, {after}) removes more than dimension {dim} has")
        if max(before, after) > kept:
            raise RuntimeError(f"the padding ({before}, {after}) wraps around dimension {dim} more than once")
        self = self.narrow(dim, max(-before, 0), kept)
        before, after = max(before, 0), max(after, 0)
        self = aten.cat([self.narrow(dim, kept - before, before), self, self.narrow(dim, 0, after)], dim)
    return self.contiguous()


def pad(self: Tensor, pad: Shape, mode: str, value: float | None) -> Tensor:
    if mode == "constant":
        return aten.constant_pad_nd(self, pad, 0 if value is None else value)
    if mode not in _OPERATORS:
        raise NotImplementedError(f"unknown padding mode {mode!r}")
    margins(pad, self.ndim)
    if value:
        raise RuntimeError(f"the padding mode {mode!r} takes no value")
    rank = len(pad) // 2
    if rank not in (1, 2, 3) or self.ndim - rank not in (1, 2):
        raise NotImplementedError(
            f"the mode {mode!r} pads the last 1, 2 or 3 dimensions of an input that has one or two more, "
            f"not {rank} of {self.ndim}"
        )
    return getattr(aten, _OPERATORS[mode].format(rank))(self, pad)
