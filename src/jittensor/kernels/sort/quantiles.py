from __future__ import annotations

from collections.abc import Callable

from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.planning import keeps_dtype

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}
_INTERPOLATIONS = ("linear", "midpoint", *_ROUNDINGS)
# Beyond this length, float32 cannot name every rank.
_LONGEST_IN_FLOAT32 = 1 << 24


def _check(self: Tensor, q: Tensor, interpolation: str) -> None:
    if interpolation not in _INTERPOLATIONS:
        raise RuntimeError(f"interpolation must be one of {', '.join(_INTERPOLATIONS)}, but is {interpolation!r}")
    if not self.numel():
        raise RuntimeError("the input must not be empty")
    if q.ndim > 1:
        raise RuntimeError("q must be a number or have one dimension")
    if self.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(f"the input must be float32 or float64, but is {self.dtype.name}")
    if q.dtype is not self.dtype or q.device is not self.device:
        raise RuntimeError("q must have the input's dtype and device")


def _ranks(rows: Tensor, q: Tensor, skips_nan: bool) -> Tensor:
    """Where each quantile lies in each sorted row, which ends with its NaNs."""
    length, numbers = rows.shape[-1], (rows == rows).sum(-1, True)
    q = q.double() if length > _LONGEST_IN_FLOAT32 else q
    if skips_nan:
        return q * (numbers - 1).clamp_min_(0)
    return aten.where(numbers < length, length - 1, q * (length - 1))


def _quantiles_of_rows(rows: Tensor, q: Tensor, interpolation: str, skips_nan: bool) -> Tensor:
    ranks = _ranks(rows, q, skips_nan)
    if interpolation in _ROUNDINGS:
        whole = getattr(ranks.detach(), _ROUNDINGS[interpolation])().long()
        return rows.gather(-1, private.positions_of_ranks(rows, whole))
    floors = ranks.detach().floor()
    neighbours = aten.cat((floors, ranks.detach().ceil()), -1).long()
    below, above = rows.gather(-1, private.positions_of_ranks(rows, neighbours)).split([len(q)] * 2, -1)
    return below.lerp(above, 0.5 if interpolation == "midpoint" else (ranks - floors).to(rows.dtype))


def _overloads(skips_nan: bool) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    @keeps_dtype
    def at_tensor(self: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str) -> Tensor:
        _check(self, q, interpolation)
        dim = None if dim is None else wrap_dim(dim, self.ndim)
        rows = self.reshape(-1) if dim is None or not self.ndim else self.movedim(dim, -1).contiguous()
        found = _quantiles_of_rows(rows, private.checked_fractions(q.reshape(-1)), interpolation, skips_nan)
        kept = [1 if dim in (None, each) else size for each, size in enumerate(self.shape)]
        return found.movedim(-1, 0).contiguous().view((*q.shape, *(kept if keepdim else rows.shape[:-1])))

    @keeps_dtype
    def at_number(self: Tensor, q: float, dim: int | None, keepdim: bool, interpolation: str) -> Tensor:
        if not 0 <= q <= 1:
            raise RuntimeError(f"q must be from 0 to 1, but is {q}")
        return at_tensor(self, self.new_full((), q), dim, keepdim, interpolation)

    return at_tensor, at_number


quantile, quantile_at_number = _overloads(skips_nan=False)
nanquantile, nanquantile_at_number = _overloads(skips_nan=True)
