"""Views and in-place writes on the tape.

A write to a view gives its base a new node. Other views notice when they are next used, and take a node that reads
their region of the base.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.autograd.nodes import AccumulateGrad, Edges, Node, SealedPort
from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.spec import CONJUGATE, NEGATIVE, Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def node_of(tensor: Tensor) -> Node | None:
    """The node of a tensor's present value."""
    base = tensor._base
    if base is not None and base._node is not tensor._base_node:
        _follow_base(tensor, base)
    return tensor._node


def _follow_base(view: Tensor, base: Tensor) -> None:
    previous = view._node
    # The values of a nested tensor are a view of a dense base, and the tensor follows that base too.
    dense = parts_of(view).values if view.is_nested else view
    if base._spec.prefix:
        if not isinstance(base._node, AccumulateGrad | None) and (previous is not None or view._base_node is None):
            raise RuntimeError(f"a tensor of layout {base.layout} was written in place after this view of it was taken")
        view._base_node = base._node
    elif dense._storage is not base._storage:  # the base was given other data
        view._base = None
    elif base._node is None:  # the base left the tape, which does not change the view's history
        pass
    elif previous is None and view._base_node is not None:  # made under `no_grad`, so it stays off the tape
        view._base_node = base._node
    elif isinstance(previous, SealedPort):
        raise previous.refusal()
    else:
        node = AsStridedBackward0((base._node,), dense._spec, Region.of(dense, base))
        view._node = node if dense is view else parts_of(view).node_over(node, view._spec)
        view._base_node = base._node
        _move_retention(previous, view._node)


def check_writable(name: str, tensor: Tensor) -> None:
    if tensor._base is not None and tensor._base._spec.prefix:
        raise RuntimeError(f"{name}: the tape cannot follow a write to a view of a {tensor._base.layout} tensor")
    if tensor._base is not None and tensor._base._storage is not tensor._storage:
        tensor._base = None
    base = tensor._base
    if isinstance(tensor._node, SealedPort):
        raise tensor._node.refusal()
    if isinstance((tensor if base is None else base)._node, AccumulateGrad):
        subject = "a leaf tensor" if base is None else "a view of a leaf tensor"
        raise RuntimeError(f"{name}: {subject} that requires grad is being used in an in-place operation")
    if base is not None and base._node is not None and node_of(tensor) is None:
        raise RuntimeError(f"{name}: a view that was made in no_grad mode is being modified with grad mode enabled")


def rebase(tensor: Tensor, node: Node) -> None:
    """Note that `tensor` was overwritten with the value of `node`."""
    if (base := tensor._base) is not None:
        tensor, node = base, CopySlices((base._node, node), base._spec, Region.of(tensor, base))
    _move_retention(tensor._node, node)
    tensor._node = node


def _move_retention(old: Node | None, new: Node | None) -> None:
    if old is not None and new is not None and old.hooks is not None and old.hooks.retained is not None:
        new.ensure_hooks().retained, old.hooks.retained = old.hooks.retained, None


class _Window:
    """Where a tensor's elements lie in a flat tensor. With `in_parts`, a complex element is two real ones."""

    def __init__(self, spec: Spec, offset_bytes: int, in_parts: bool) -> None:
        self.is_split, self.flips = in_parts and spec.dtype.is_complex, spec.flips
        if self.is_split:
            spec = Spec.of((*spec.shape, 2), spec.dtype.to_real(), spec.device, [2 * s for s in spec.strides] + [1])
        self.spec, self.offset = spec, offset_bytes // spec.dtype.itemsize

    def of(self, flat: Tensor) -> Tensor:
        window = flat.as_strided(self.spec.shape, self.spec.strides, self.offset)
        return self._flipped(aten.view_as_complex(window) if self.is_split else window)

    def _flipped(self, tensor: Tensor) -> Tensor:
        tensor = aten._conj(tensor) if self.flips & CONJUGATE else tensor
        return aten._neg_view(tensor) if self.flips & NEGATIVE else tensor

    def add(self, flat: Tensor, values: Tensor) -> None:
        """Add `values` to the window in a flat tensor of zeros."""
        values = self._flipped(values)
        values, spec = aten.view_as_real(values.resolve_conj()) if self.is_split else values, self.spec
        if spec.is_expanded:
            values = values.sum([dim for dim, step in enumerate(spec.strides) if not step], keepdim=True)
            spec = spec.restrided(values.shape, spec.strides)
        if spec.may_overlap:
            places = aten.arange(len(flat), dtype=dtypes.int64, device=spec.device)
            flat.index_add_(0, places.as_strided(spec.shape, spec.strides, self.offset).reshape(-1), values.reshape(-1))
        else:
            flat.as_strided(spec.shape, spec.strides, self.offset).copy_(values)


class Region:
    """How a view lies in the memory of its base. Offsets are in bytes."""

    def __init__(self, view: Spec, view_offset: int, base: Spec, base_offset: int) -> None:
        start, in_parts = min(view_offset, base_offset), view.dtype is not base.dtype
        if in_parts:  # keeps both windows' complex elements aligned
            start -= start % max(view.dtype.itemsize, base.dtype.itemsize)
        self.start = start
        self.view = _Window(view, view_offset - start, in_parts)
        self.base = _Window(base, base_offset - start, in_parts)

    @staticmethod
    def of(view: Tensor, base: Tensor) -> Region:
        return Region(view._spec, view._offset, base._spec, base._offset)

    def zeros(self, like: Tensor, *, under_base: bool = True) -> Tensor:
        """A flat tensor that holds both windows, and is batched if `like` is.

        Without `under_base`, the base's window may be left unset.
        """
        base, length = self.base.spec, max([window.offset + window.spec.extent for window in (self.view, self.base)])
        is_covered = not under_base and base.is_dense and base.numel == length
        return (like.new_empty if is_covered else like.new_zeros)(length, dtype=base.dtype, device=base.device)

    def gradient_of_base(self, gradient: Tensor) -> Tensor:
        flat = self.zeros(gradient)
        self.view.add(flat, gradient)
        if self.base.spec.may_overlap:  # elements that share memory share its gradient
            counts = self.zeros(gradient)
            self.base.add(counts, aten.ones_like(self.base.of(flat)))
            flat = flat / aten.where(counts == 0, aten.ones_like(counts), counts)
        return self.base.of(flat)


class AsStridedBackward0(Node):
    __slots__ = ()

    def apply(self, gradient: Tensor, edges: Edges) -> Sequence[Any]:
        return (self.saved.gradient_of_base(gradient),)


class CopySlices(Node):
    """A base after a write to a view. Its edges lead to the base before, and to the value that was written."""

    __slots__ = ()

    def apply(self, gradient: Tensor, edges: Edges) -> Sequence[Any]:
        region, flat = self.saved, self.saved.zeros(gradient, under_base=False)
        region.base.add(flat, gradient)
        written = region.view.of(flat).clone()
        region.view.of(flat).zero_()
        return region.base.of(flat), written
