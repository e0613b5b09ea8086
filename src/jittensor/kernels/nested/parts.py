"""What a nested tensor is made of, and the way between it and its values on the tape.

A nested tensor counts as a view of the dense base of its values. A write to it, to a component or to the values
is therefore a write to a view of that base, which the tape knows how to follow.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.autograd.nodes import AccumulateGrad, Edges, Node
from jittensor.autograd.views import node_of
from jittensor.core import devices
from jittensor.core.parts import Parts, composed, parts_of
from jittensor.core.shapes import Shape, Size, wrap_dim
from jittensor.core.spec import COMPOSED, Spec
from jittensor.core.state import thread
from jittensor.core.storage import VersionCounter
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.kernels.nested.runs import Irregular, Runs, sizes_of

_MOST_SPECS = 64


class _StridedShape(tuple[Any, ...]):
    def __getitem__(self, dim: Any) -> Any:
        if isinstance(size := tuple.__getitem__(self, dim), Irregular):
            raise RuntimeError(f"Given dimension {dim % len(self)} is irregular and does not have a size.")
        return size


class NestedSpec(Spec):
    """Its shape holds other things than numbers, so it is never interned and never reaches a plan."""

    __slots__ = ()

    def __init__(self, values: Spec, runs: Runs, axis: int) -> None:
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        shape = (runs.count, *before, *runs.sizes, *after)
        self.dtype, self.device, self.layout, self.ndim = values.dtype, values.device, runs.layout, len(shape)
        self.numel, self.flips, self.prefix = prod(before + after) * runs.covered, 0, "NestedTensor"
        self.is_contiguous = self.is_dense = values.is_contiguous and not runs.has_holes
        if runs.blocks is None:
            self.shape, self.size = shape, tuple.__new__(Size, shape)
            self.strides = (runs.sizes[0] * values.strides[axis], *values.strides)
        else:
            self.shape = _StridedShape(shape)
        COMPOSED.add(self.prefix)

    def __getattr__(self, name: str) -> Any:
        """It is reached for the slots that were left unset."""
        if name in ("size", "strides", "extent"):
            raise RuntimeError(f"a nested tensor of layout {self.layout} has no {name}; unbind() gives its components")
        raise AttributeError(name)

    def __repr__(self) -> str:
        return ("nested " if self.layout is devices.strided else "") + super().__repr__()


class NestedParts(Parts):
    """Pickles refer to this class by name, so its name and parameters must stay."""

    __slots__ = ("axis", "runs")
    kind = "nested"

    def __init__(self, values: Tensor, runs: Runs, axis: int) -> None:
        self.values, self.runs, self.axis = values, runs, axis

    def __reduce__(self) -> tuple[Any, ...]:
        return NestedParts, (self.values, self.runs, self.axis)

    def restored(self, spec: Spec) -> Tensor:
        return composed(_spec_for(self.values, self.runs, self.axis), self)

    def node_over(self, node_of_values: Node, spec: Spec) -> Node:
        return NestedFromValuesBackward0((node_of_values,), spec, (self.runs, self.axis))


def _spec_for(values: Tensor, runs: Runs, axis: int) -> Spec:
    spec = runs.specs.get((values._spec, axis))
    if spec is None:
        if len(runs.specs) >= _MOST_SPECS:
            runs.specs.clear()
        spec = runs.specs[values._spec, axis] = NestedSpec(values._spec, runs, axis)
    return spec


class NestedFromValuesBackward0(Node):
    __slots__ = ()

    def apply(self, gradient: Tensor, edges: Edges) -> Sequence[Any]:
        runs, axis = self.saved
        if not gradient.is_nested:
            raise RuntimeError("the gradient of a nested tensor must be nested")
        given = take(gradient)
        # In the strided layout, nothing can use the rows in holes, so they get no gradient.
        skips_holes = runs.has_holes and runs.layout is devices.strided
        values = given.laid_out(runs.without_holes if skips_holes else runs, axis).values
        if not skips_holes:
            return (values,)
        zeros = values.new_zeros((*values.shape[:axis], runs.rows, *values.shape[axis + 1 :]))
        return (zeros.index_copy_(axis, runs.on(values.device, "positions"), values),)


class NestedGetValuesBackward0(Node):
    __slots__ = ()

    def apply(self, gradient: Tensor, edges: Edges) -> Sequence[Any]:
        return (nest(gradient, *self.saved),)


def nest(values: Tensor, runs: Runs, axis: int) -> Tensor:
    """The nested tensor that views `values`."""
    if values._level is not None:
        raise NotImplementedError("only dense tensors can be used inside func.grad, vjp or vmap, not nested ones")
    parts = NestedParts(detached(values), runs, axis)
    tensor = composed(_spec_for(values, runs, axis), parts)
    node = node_of(values)
    tensor._base = base = values if values._base is None else values._base
    tensor._base_node = base._node
    if node is not None and thread.grad_enabled:
        tensor._node = parts.node_over(node, tensor._spec)
    return tensor


def take(tensor: Tensor) -> Ragged:
    """The parts of a nested tensor, with its values on the tape."""
    if not tensor.is_nested:
        raise RuntimeError(f"expected a nested tensor, but got {tensor._spec}")
    parts, node, base = parts_of(tensor), node_of(tensor), tensor._base
    values, structure = detached(parts.values), (parts.runs, parts.axis)
    values._counter = tensor._counter
    if base is None or base._storage is not values._storage:
        base = detached(values)
        if isinstance(node, AccumulateGrad):  # so that the tape refuses writes
            base._node = node
        else:
            base._node = node and NestedGetValuesBackward0((node,), values._spec, structure)
            tensor._base, tensor._base_node = base, base._node
    values._base, values._base_node = base, base._node
    if node is not None and thread.grad_enabled:
        values._node = NestedGetValuesBackward0((node,), values._spec, structure)
    return Ragged(values, *structure)


def operand(tensor: Tensor) -> Ragged:
    """What to compute a new tensor from. A jagged one keeps its holes, so that the result has its ragged size."""
    x = take(tensor)
    return x if x.runs.blocks is None else x.packed()


class Ragged(NamedTuple):
    """`runs` lie along `axis` of `values`. An *axis* is of the values, and a *dim* is of the nested tensor."""

    values: Tensor
    runs: Runs
    axis: int

    @property
    def ndim(self) -> int:
        return self.values.ndim + self.runs.rank

    @property
    def span(self) -> range:
        """The dims that the runs stand for."""
        return range(self.axis + 1, self.axis + 1 + self.runs.rank)

    @property
    def trailing(self) -> int:
        """How many dense dims come last."""
        return self.values.ndim - 1 - self.axis

    @property
    def is_jagged(self) -> bool:
        return self.runs.blocks is None

    def axis_of(self, dim: int) -> int | None:
        """None for the batch and for the span."""
        dim = wrap_dim(dim, self.ndim)
        return None if not dim or dim in self.span else dim - 1 if dim <= self.axis else dim - self.runs.rank

    def shape_with(self, middle: Sequence[Any]) -> tuple[Any, ...]:
        """The shape of the values, with `middle` in place of the rows."""
        shape = self.values._spec.shape
        return (*shape[: self.axis], *middle, *shape[self.axis + 1 :])

    def holding(self, result: Any, shift: int = 0) -> Any:
        """A nested tensor of these runs for a dense result, or for each of several, with the axis moved by `shift`."""
        if isinstance(result, Tensor):
            return nest(result, self.runs, self.axis + shift)
        return tuple([nest(each, self.runs, self.axis + shift) for each in result])

    def tensor(self) -> Tensor:
        return nest(*self)

    def on_device(self, name: str = "offsets") -> Tensor:
        return self.runs.on(self.values.device, name)

    def packed(self) -> Ragged:
        """Without holes. It is a copy if there were any."""
        if not self.runs.has_holes:
            return self
        return Ragged(
            self.values.index_select(self.axis, self.on_device("positions")), self.runs.without_holes, self.axis
        )

    def is_laid_out(self, runs: Runs, axis: int) -> bool:
        return self.axis == axis and self.runs.matches(runs)

    def laid_out(self, runs: Runs, axis: int) -> Ragged:
        """The same components, in other runs."""
        return self if self.is_laid_out(runs, axis) else _join(self.packed().components(), runs, axis)

    def component(self, index: int) -> Tensor:
        return self._unflattened(
            self.values.narrow(self.axis, self.runs.offsets[index], self.runs.lengths[index]), index
        )

    def components(self) -> list[Tensor]:
        if self.runs.has_holes or not self.runs.count:
            return [self.component(index) for index in range(self.runs.count)]
        pieces = self.values.split_with_sizes(self.runs.lengths, self.axis)
        return [self._unflattened(piece, index) for index, piece in enumerate(pieces)]

    def _unflattened(self, piece: Tensor, index: int) -> Tensor:
        blocks = self.runs.blocks
        return piece if blocks is None or self.runs.rank == 1 else piece.view(self.shape_with(blocks[index]))

    def spread(self, table: Tensor) -> Tensor:
        """For each row of packed values, its component's item of `table`, which is [batch, *dense dims]."""
        table = table.movedim(0, self.axis) if self.axis else table
        return table if table.shape[self.axis] == 1 else table.index_select(self.axis, self.on_device("owners"))


def _join(pieces: Sequence[Tensor], runs: Runs, axis: int) -> Ragged:
    if runs.rank != 1:
        pairs = zip(pieces, runs.lengths, strict=True)
        pieces = [x.reshape((*x.shape[:axis], length, *x.shape[axis + runs.rank :])) for x, length in pairs]
    return Ragged(aten.cat(pieces, axis).contiguous(), runs, axis)


def irregular_axes(shapes: Sequence[Shape]) -> list[int]:
    if len(set(map(len, shapes))) > 1:
        raise RuntimeError("all the components must have the same number of dimensions")
    return [axis for axis, size in enumerate(sizes_of(shapes)) if isinstance(size, Irregular)]


def strided_from(pieces: Sequence[Tensor]) -> Tensor:
    """A copy. Its runs span the dimensions in which the pieces differ, and those between."""
    if not pieces:
        return nest(aten.empty(0), Runs.of_blocks(()), 0)
    shapes = [piece._spec.shape for piece in pieces]
    axes = irregular_axes(shapes) or [0]
    return _join(pieces, Runs.of_blocks([shape[axes[0] : axes[-1] + 1] for shape in shapes]), axes[0]).tensor()


def jagged_from(pieces: Sequence[Tensor], axis: int, runs: Runs | None = None) -> Tensor:
    """A copy, with the ragged size of `runs` if they are given."""
    if set(irregular_axes([piece._spec.shape for piece in pieces])) - {axis}:
        raise RuntimeError("the jagged layout allows only one ragged dimension")
    return _join(pieces, runs or Runs.adjacent([piece.shape[axis] for piece in pieces]), axis).tensor()


def strided_view(flat: Tensor, shapes: Sequence[Shape]) -> Tensor:
    """Components that follow one another in a vector."""
    end = max(irregular_axes(shapes), default=0) + 1
    runs = Runs.of_blocks([shape[:end] for shape in shapes])
    return nest(flat.view((runs.rows, *(shapes[0][end:] if shapes else ()))), runs, 0)


def strided_results(results: Sequence[Any]) -> Any:
    """From an operator's result, or tuple of results, for each component."""
    if results and not isinstance(results[0], Tensor):
        return tuple([strided_from(each) for each in zip(*results, strict=True)])
    return strided_from(results)


class _NoWrites(VersionCounter):
    """Every write counts a version before it starts, so this refuses them all, through further views too."""

    __slots__ = ()

    def __init__(self) -> None:
        object.__setattr__(self, "version", 0)

    def __setattr__(self, name: str, value: Any) -> None:
        raise RuntimeError("this view of a strided nested tensor is a copy, so a write would be lost; clone() it first")


def for_view(copy: Any) -> Any:
    """Marks a new tensor, or each of a tuple, as standing in for a view that the layout cannot express."""
    for each in (copy,) if isinstance(copy, Tensor) else copy:
        each._counter = _NoWrites()
    return copy
