"""A kernel for composed tensors is `with_values(x, f(values_of(x)))`, more or less."""

from __future__ import annotations

from jittensor.autograd.views import check_writable, node_of, rebase
from jittensor.core.parts import parts_of
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import operator
from jittensor.dispatch.layouts import takes_any_layout

_values_of, _with_values = operator("jittensor::values_of"), operator("jittensor::with_values")
detach = detached


def values_of(tensor: Tensor) -> Tensor:
    """The dense values, in the tensor's own memory. Their gradient reaches it in its layout."""
    return _values_of.call(tensor, parts_of(tensor).for_tape(tensor))


def with_values(structure: Tensor, values: Tensor) -> Tensor:
    """A tensor that holds `values`, uncopied, where `structure` holds its own. Only `values` gets a gradient."""
    return _with_values.call(parts_of(structure).for_tape(structure.data), values)


def viewing(owner: Tensor, result: Tensor) -> Tensor:
    """Note that `result` shares the values of `owner`. The tape refuses writes that it cannot follow."""
    result._base = base = owner if owner._base is None else owner._base
    result._base_node = base._node
    return result


@takes_any_layout
def take_values(self: Tensor, structure: Tensor) -> Tensor:
    return detached(parts_of(self).values)


@takes_any_layout
def put_values(structure: Tensor, values: Tensor) -> Tensor:
    return parts_of(structure).with_values(structure._spec, detached(values))


@takes_any_layout
def take_converted(self: Tensor, result: Tensor, structure: Tensor | None) -> Tensor:
    return detached(result)


def in_layout_of(structure: Tensor | None, tensor: Tensor) -> Tensor:
    """That of a sparse tensor, or for None the dense one."""
    if structure is None:
        return tensor.to_dense()
    block = parts_of(structure).block or None
    return tensor.to_sparse(layout=structure.layout, blocksize=block, dense_dim=structure.dense_dim())


def assign_(self: Tensor, source: Tensor) -> Tensor:
    if source.layout is not self.layout or source._spec.prefix != self._spec.prefix:
        raise RuntimeError(f"a result of layout {source.layout} cannot be written to one of layout {self.layout}")
    if source.dtype is not self.dtype:
        source = with_values(source, values_of(source).to(self.dtype))
    is_taped = thread.grad_enabled and (self.requires_grad or source.requires_grad)
    if is_taped:
        check_writable("assign", self)
    old, new = parts_of(self), parts_of(source)
    if old.has_structure_of(new) and old.values.shape == new.values.shape:
        old.values.copy_(new.values)
    else:
        self._storage, new.values._counter = new, self._counter
        self._counter.version += 1
    self._spec = source._spec
    if is_taped and (node := node_of(source)):
        rebase(self, node)
    elif is_taped:
        self._node = None
    return self
