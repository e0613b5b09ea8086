"""Dropout of elements and of whole channels."""

from __future__ import annotations

from collections.abc import Callable

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.pointwise.composite import SELU_ALPHA, SELU_SCALE
from jittensor.kernels.random.portable import dropout_scale

# Alpha dropout sets elements to the value that SELU tends to.
_SATURATION = -SELU_ALPHA * SELU_SCALE


def _drops_nothing(self: Tensor, p: float, train: bool) -> bool:
    if not 0 <= p <= 1:
        raise RuntimeError(f"expected a probability between 0 and 1, but got {p}")
    return not (train and p and self._spec.numel)


def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    return input if _drops_nothing(input, p, train) else operator("native_dropout").call(input, p, True)[0]


def _empty_mask(self: Tensor, by_channel: bool) -> Tensor:
    if not by_channel:
        return aten.empty_like(self, dtype=self.dtype.to_real())
    if self.ndim < 2:
        raise RuntimeError("dropping channels needs at least 2 dimensions")
    return self.new_empty((*self.shape[:2], *[1] * (self.ndim - 2)), dtype=self.dtype.to_real())


def _masking(*, by_channel: bool, keeps_moments: bool, inplace: bool) -> Callable[[Tensor, float, bool], Tensor]:
    multiply = aten.mul_ if inplace else aten.mul

    def kernel(self: Tensor, p: float, train: bool) -> Tensor:
        if _drops_nothing(self, p, train):
            return self
        if p == 1:
            return multiply(self, False)
        kept = _empty_mask(self, by_channel).bernoulli_(1 - p)
        if not keeps_moments:
            return multiply(self, kept.mul_(dropout_scale(p)))
        # Saturate the dropped elements, then restore a mean of 0 and a variance of 1.
        scale = ((1 - p) * (1 + p * _SATURATION**2)) ** -0.5
        shift = aten.rsub(kept, 1 - p).mul_(scale * _SATURATION)
        return multiply(self, kept.mul_(scale)).add_(shift)

    return kernel


dropout_ = _masking(by_channel=False, keeps_moments=False, inplace=True)
feature_dropout = _masking(by_channel=True, keeps_moments=False, inplace=False)
feature_dropout_ = _masking(by_channel=True, keeps_moments=False, inplace=True)
alpha_dropout = _masking(by_channel=False, keeps_moments=True, inplace=False)
alpha_dropout_ = _masking(by_channel=False, keeps_moments=True, inplace=True)
feature_alpha_dropout = _masking(by_channel=True, keeps_moments=True, inplace=False)
feature_alpha_dropout_ = _masking(by_channel=True, keeps_moments=True, inplace=True)
