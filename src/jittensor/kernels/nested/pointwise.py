"""Operators that treat each element alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jittensor.core import devices
from jittensor.core.shapes import broadcast_shapes
from jittensor.core.tensor import Tensor
from jittensor.dispatch.layouts import takes_operator
from jittensor.kernels.nested.padding import rows_of_padded
from jittensor.kernels.nested.parts import Ragged, operand, strided_results, take

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator


@takes_operator
def mapped(operator: Operator, *arguments: Any) -> Any:
    """Dense operands are broadcast, as if the batch and the ragged dimension were ordinary ones."""
    given = [position for position in operator.tensor_positions if arguments[position] is not None]
    wholes = {position: take(arguments[position]) for position in given if arguments[position].is_nested}
    dense = [position for position in given if position not in wholes]
    written = operator.written_positions
    if not wholes.keys() >= set(written):
        raise RuntimeError("a nested result cannot be written to a tensor that is not nested")
    first = written[0] if written else next(iter(wholes))
    lead, nested = wholes[first], wholes
    _check_batches(lead, list(wholes.values()), [arguments[position] for position in dense])
    varies = [_varies(arguments[position], lead) for position in dense]
    if written or not lead.is_jagged or any(varies):
        nested = {position: x.packed() for position, x in wholes.items()}
    is_aligned = all(x.is_laid_out(*nested[first][1:]) for x in nested.values())
    if lead.is_jagged:
        is_aligned = all(x.is_laid_out(*lead[1:]) for x in wholes.values())
        if not is_aligned and operator.name != "copy_":
            raise RuntimeError("the ragged sizes differ; make both tensors from the same offsets")
    if not is_aligned or (not lead.is_jagged and "rows" in varies):
        return _by_component(operator, arguments, wholes, dense)
    lead, values = nested[first], list(arguments)
    for position, x in nested.items():
        values[position] = x.values
    for position, how in zip(dense, varies, strict=True):
        values[position] = _beside(arguments[position], lead, how)
    if operator.schema.is_out:
        shape = broadcast_shapes(*[values[position].shape for position in given if position not in written])
        if any(values[position].shape != shape for position in written):
            raise RuntimeError("out must have the shape of the result")
    result = operator.call(*values)
    if not written:
        return lead.holding(result)
    for position in written:
        if (whole := wholes[position]).runs.has_holes:
            whole.values.index_copy_(whole.axis, whole.on_device("positions"), values[position])
    return _written(operator, arguments)


def _written(operator: Operator, arguments: tuple[Any, ...]) -> Any:
    outs = [arguments[position] for position in operator.written_positions]
    return outs[0] if len(outs) == 1 else tuple(outs)


def _check_batches(lead: Ragged, nested: list[Ragged], dense: list[Tensor]) -> None:
    for x in nested:
        if (x.runs.layout, x.runs.count, x.ndim) != (lead.runs.layout, lead.runs.count, lead.ndim):
            raise RuntimeError("nested operands must have the same layout, batch size and number of dimensions")
    for each in dense:
        if each.ndim > lead.ndim or (each.ndim == lead.ndim and len(each) not in (1, lead.runs.count)):
            raise RuntimeError(f"a dense operand of shape {list(each.shape)} cannot be broadcast to the nested one")


def _varies(dense: Tensor, lead: Ragged) -> str:
    """Whether it differs among the `rows` of a component, else among the `components`, or neither."""
    if dense.ndim <= lead.trailing:
        return ""
    shape = (1,) * (lead.ndim - dense.ndim) + dense._spec.shape
    return "rows" if any(shape[dim] != 1 for dim in lead.span) else "components" if shape[0] != 1 else ""


def _beside(dense: Tensor, lead: Ragged, varies: str) -> Tensor:
    """The form of a dense operand that broadcasts with the values."""
    if dense.ndim <= lead.trailing:
        return dense
    if varies == "rows":
        if dense.ndim != lead.ndim:
            raise RuntimeError("a dense operand must have size 1 in the ragged dimension, or be padded and batched")
        return rows_of_padded(dense.expand(lead.runs.count, *dense.shape[1:]), lead.runs, lead.axis)
    shape = (1,) * (lead.ndim - dense.ndim) + dense._spec.shape
    return lead.spread(dense.view(shape[: lead.span.start] + shape[lead.span.stop :]))


def _by_component(operator: Operator, arguments: tuple[Any, ...], nested: dict[int, Ragged], dense: list[int]) -> Any:
    columns = {position: x.components() for position, x in nested.items()}
    lead = next(iter(nested.values()))
    for position in dense:
        if (each := arguments[position]).ndim == lead.ndim:
            columns[position] = each.expand(lead.runs.count, *each.shape[1:]).unbind(0)
    results = [
        operator.call(*[columns[place][index] if place in columns else each for place, each in enumerate(arguments)])
        for index in range(lead.runs.count)
    ]
    return _written(operator, arguments) if operator.written_positions else strided_results(results)


@takes_operator
def like(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    """Copies and factories. The result has the layout of `self`, and no holes if it is to be contiguous."""
    x, dense_options = operand(self), []
    for option in options:
        if option.__class__ is devices.layout:
            if option not in (self.layout, devices.strided):
                raise RuntimeError(f"a nested tensor of layout {self.layout} cannot be given the layout {option}")
            option = None
        elif option is devices.contiguous_format:
            x = x.packed()
        elif option is devices.channels_last or option is devices.channels_last_3d:
            raise RuntimeError(f"a nested tensor cannot be in the format {option}")
        dense_options.append(option)
    return x.holding(operator.call(x.values, *dense_options))


@takes_operator
def viewed(operator: Operator, self: Tensor, *options: Any) -> Tensor:
    """Views, and the like, that keep the axes of the values, but perhaps for a last one."""
    x = take(self)
    if operator.name == "view_as_complex" and not x.trailing:
        raise RuntimeError("the last dimension must be a dense one of size 2")
    result = operator.call(x.values, *options)
    return self if result is x.values else x.holding(result)


@takes_operator
def of_values(operator: Operator, self: Tensor, *options: Any) -> Any:
    """Operators whose result is not nested, and depends on no element."""
    return operator.call(take(self).values, *options)


@takes_operator
def compared(operator: Operator, self: Tensor, other: Tensor, *options: Any) -> bool:
    """`equal` and `allclose`, for components of any shapes."""
    a, b = take(self).packed(), take(other).packed()
    if a.is_laid_out(b.runs, b.axis):
        return operator.call(a.values, b.values, *options)
    pairs = zip(a.components(), b.components(), strict=True)
    return a.runs.count == b.runs.count and all(operator.call(x, y, *options) for x, y in pairs)


def assign_(self: Tensor, source: Tensor) -> Tensor:
    return self.copy_(source)
