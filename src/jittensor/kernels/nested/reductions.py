"""Reductions and softmax. Along a ragged dimension they reduce segments of the packed rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.layouts import takes_operator
from jittensor.kernels.index.reductions import identity_of
from jittensor.kernels.nested.parts import Ragged, operand, strided_results, strided_view, take
from jittensor.kernels.nested.views import along_dim

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator


def _each(function: Callable[[Tensor], Tensor], result: Any) -> Any:
    return function(result) if isinstance(result, Tensor) else tuple(map(function, result))


@takes_operator
def of_all(operator: Operator, self: Tensor, *options: Any) -> Any:
    return operator.call(take(self).packed().values, *options)


@takes_operator
def reduced(operator: Operator, self: Tensor, *others: Any) -> Any:
    """An operator with the arguments `dim` and `keepdim`."""
    options = {argument.name: value for argument, value in zip(operator.schema.arguments[1:], others, strict=True)}
    given, keepdim, x = options["dim"], options["keepdim"], operand(self)
    dims = wrap_dims((given,) if isinstance(given, int) else given or range(x.ndim), x.ndim)

    def dense(tensor: Tensor, chosen: Shape) -> Any:
        dim = chosen[0] if isinstance(given, int) else chosen if given else given
        return operator.call(tensor, *(options | {"dim": dim}).values())

    axes = tuple([axis for dim in dims if (axis := x.axis_of(dim)) is not None])
    if given == () and operator.name in ("any.dims", "all.dims"):  # these alone take no dims to mean none
        return x.holding(dense(x.values, ()))
    if len(axes) == len(dims):
        return x.holding(dense(x.values, axes), 0 if keepdim else -sum([axis < x.axis for axis in axes]))
    x = x.packed()
    if 0 in dims:
        if not set(x.span) <= set(dims):
            raise RuntimeError("the batch dimension can be reduced only together with the ragged ones")
        result, ones = dense(x.values, (x.axis, *axes)), (1,) * x.runs.rank
        if not keepdim:
            return result
        return _each(lambda each: each.view((1, *each.shape[: x.axis], *ones, *each.shape[x.axis + 1 :])), result)
    if x.runs.rank == 1 and (name := operator.schema.name) in _SEGMENTED:
        result = _each(lambda each: each.unsqueeze(x.span.start), _SEGMENTED[name](_Segments(x), options.get("dtype")))
        result = dense(result, dims) if axes else result if keepdim else _each(lambda y: y.squeeze(dims), result)
        return result if x.is_jagged else _each(as_strided_nested, result)
    if not x.runs.count:
        raise RuntimeError("it needs at least one component")
    results = [dense(each, tuple([dim - 1 for dim in dims])) for each in x.components()]
    if not x.is_jagged:
        return strided_results(results)
    return aten.stack(results) if isinstance(results[0], Tensor) else tuple(map(aten.stack, zip(*results, strict=True)))


def as_strided_nested(dense: Tensor) -> Tensor:
    return strided_view(dense.reshape(-1), [dense._spec.shape[1:]] * len(dense))


class _Segments:
    """The packed values with the rows first. Each method gives a tensor of [batch, *dense dims]."""

    def __init__(self, x: Ragged) -> None:
        self.x, self.rows = x, x.values.movedim(x.axis, 0)

    def beside(self, vector: Tensor) -> Tensor:
        return vector.view((len(vector), *(1,) * (self.rows.ndim - 1)))

    def spread(self, table: Tensor) -> Tensor:
        return table.index_select(0, self.x.on_device("owners"))

    def fold(self, rows: Tensor, reduce: str) -> Tensor:
        if rows.dtype.is_floating_point:
            return private.reduce_segments(rows, self.x.on_device(), reduce, None, True)
        start = rows.new_full((self.x.runs.count, *rows.shape[1:]), identity_of(reduce, rows.dtype))
        return start.scatter_reduce(0, self.beside(self.x.on_device("owners")).expand(rows.shape), rows, reduce)

    def total(self, reduce: str, dtype: dtypes.dtype | None) -> Tensor:
        is_whole = self.rows.dtype.category < dtypes.FLOATING
        return self.fold(self.rows.to(dtype or (dtypes.int64 if is_whole else self.rows.dtype)), reduce)

    def mean(self, dtype: dtypes.dtype | None) -> Tensor:
        rows = self.rows.to(dtype or self.rows.dtype)
        if rows.dtype.category < dtypes.FLOATING:
            raise RuntimeError(f"it needs a floating or complex dtype, not {rows.dtype.name}")
        if rows.is_complex():
            return self.fold(rows, "sum") / self.beside(self.x.on_device("lengths"))
        return self.fold(rows, "mean")

    def truth(self, reduce: str) -> Tensor:
        truths = self.fold(self.rows.bool(), reduce)
        return truths.to(dtypes.uint8) if self.rows.dtype is dtypes.uint8 else truths

    def extreme(self, reduce: str) -> Tensor:
        return self._where_empty(self.fold(self.rows, reduce), reduce)

    def _where_empty(self, extremes: Tensor, reduce: str) -> Tensor:
        """As in PyTorch, an empty component gives the finite number that any other would beat."""
        if self.x.runs.shortest:
            return extremes
        limit = identity_of(reduce, extremes.dtype)
        if extremes.is_floating_point():
            limit = dtypes.FLOAT_FORMATS[extremes.dtype][2] * (1 if limit > 0 else -1)
        return extremes.masked_fill(self.beside(self.x.on_device("lengths") == 0), limit)

    def winners(self, reduce: str) -> Tensor:
        """The first row with the extreme value, or with NaN; for an empty component, the row where it would start."""
        rows, count = self.rows.detach(), len(self.rows)
        wins = (rows == self.spread(self.fold(rows, reduce))) | rows.isnan()
        first = self.fold(aten.where(wins, self.beside(aten.arange(count, device=rows.device)), count), "amin")
        return aten.where(first < count, first, self.starts)

    @property
    def starts(self) -> Tensor:
        return self.beside(self.x.on_device()[:-1])

    def position(self, reduce: str) -> Tensor:
        return self.winners(reduce) - self.starts

    def extreme_and_position(self, reduce: str) -> tuple[Tensor, Tensor]:
        winners, last = self.winners(reduce), len(self.rows) - 1
        extremes = self.rows.gather(0, winners.clamp(max=last)) if last >= 0 else self.fold(self.rows, reduce)
        return self._where_empty(extremes, reduce), winners - self.starts


_SEGMENTED: dict[str, Callable[[_Segments, dtypes.dtype | None], Any]] = {
    "sum": lambda segments, dtype: segments.total("sum", dtype),
    "prod": lambda segments, dtype: segments.total("prod", dtype),
    "mean": _Segments.mean,
    "any": lambda segments, _: segments.truth("amax"),
    "all": lambda segments, _: segments.truth("amin"),
    "amax": lambda segments, _: segments.extreme("amax"),
    "amin": lambda segments, _: segments.extreme("amin"),
    "argmax": lambda segments, _: segments.position("amax"),
    "argmin": lambda segments, _: segments.position("amin"),
    "max": lambda segments, _: segments.extreme_and_position("amax"),
    "min": lambda segments, _: segments.extreme_and_position("amin"),
}


@takes_operator
def softmax(operator: Operator, self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    x, dim = operand(self), wrap_dim(dim, self.ndim)
    if dim not in x.span or x.runs.rank != 1:
        return along_dim(x, dim, lambda tensor, dim: operator.call(tensor, dim, half_to_float))
    if not self.is_floating_point():
        raise NotImplementedError(f"it is not implemented for {self.dtype.name}")
    segments = _Segments(x := x.packed())
    rows = segments.rows.to(dtypes.compute_type(self.dtype))
    shifted = rows - segments.spread(segments.fold(rows.detach(), "amax"))
    exponentials = shifted.exp()
    sums = segments.fold(exponentials, "sum")
    if operator.name == "_softmax":
        result = exponentials / segments.spread(sums)
    else:
        result = shifted - segments.spread(sums.log())
    return x.holding(result.to(result.dtype if half_to_float else self.dtype).movedim(0, x.axis))
