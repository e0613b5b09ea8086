from __future__ import annotations

from collections.abc import Callable
from math import isfinite
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.resample.methods import METHODS


def _by_size_or_scales(name: str) -> Callable[..., Tensor]:
    resize, rank = operator(name), METHODS[name].rank

    def kernel(input: Tensor, output_size: Shape | None, *arguments: Any) -> Tensor:
        *options, scales = arguments
        if (output_size is None) == (scales is None):
            raise RuntimeError("must specify exactly one of output_size and scale_factors")
        if scales is None:
            return resize.call(input, output_size, *options, *[None] * rank)
        if not len(scales) == input.ndim - 2 == rank:
            raise RuntimeError(f"expected an input of {rank + 2} dimensions and {rank} scales, but got {list(scales)}")
        sizes = [size * scale for size, scale in zip(input.shape[2:], scales, strict=True)]
        if not all(map(isfinite, sizes)):
            raise RuntimeError(f"the scales {list(scales)} give no finite size")
        return resize.call(input, tuple(map(int, sizes)), *options, *scales)

    return kernel


globals().update({name: _by_size_or_scales(name) for name in METHODS})
