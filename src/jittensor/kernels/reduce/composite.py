from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.reduce import meta


def _with_flag(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The two older overloads, which take `unbiased` for a correction of 1."""

    def over_dims(self: Tensor, dim: Shape | None, unbiased: bool, keepdim: bool) -> Any:
        return operator(f"{name}.correction").call(self, dim, int(unbiased), keepdim)

    return lambda self, unbiased: over_dims(self, None, unbiased, False), over_dims


var, var_dim = _with_flag("var")
std, std_dim = _with_flag("std")
var_mean, var_mean_dim = _with_flag("var_mean")
std_mean, std_mean_dim = _with_flag("std_mean")


def count_nonzero(self: Tensor, dim: int | None) -> Tensor:
    return operator("count_nonzero.dim_IntList").call(self, () if dim is None else (dim,))


def equal(self: Tensor, other: Tensor) -> bool:
    if self.device is not other.device:
        raise RuntimeError(f"cannot compare a tensor on {self.device} with one on {other.device}")
    return self.shape == other.shape and aten.eq(self, other).all().item() == 1


def allclose(self: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> bool:
    return aten.isclose(self, other, rtol, atol, equal_nan).all().item() == 1


def powsum(self: Tensor, ord: float, dim: Shape | None, keepdim: bool, dtype: Any) -> Tensor:
    result = meta.norm_dtype(self.dtype, dtype)
    sizes = self.to(dtypes.compute_type(dtype or self.dtype)).abs()
    return sizes.pow(ord).sum(dim, keepdim).to(result)
