"""Moving, copying and pickling tensors."""

from __future__ import annotations

import copy
from typing import Any

from jittensor.core import devices
from jittensor.core.extend import method
from jittensor.core.parts import Parts
from jittensor.core.spec import Spec
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, check_in_storage, detached, on_storage
from jittensor.dispatch import aten
from jittensor.dispatch.flips import resolved


@method
def to(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """This tensor with another dtype or device, or with those of another tensor. It copies only if it must.

    to(dtype), to(device, dtype=None) or to(other), then non_blocking=False, copy=False, *, memory_format=None
    """
    if args and isinstance(args[0], str | int | devices.device | None):
        kwargs = dict(zip(("device", "dtype", "non_blocking", "copy"), args, strict=False), **kwargs)
        args = args[4:]
    elif "tensor" in kwargs:
        args = (kwargs.pop("tensor"), *args)
    return aten.to(self, *args, **kwargs)


def rebuild(
    cls: type[Tensor],
    storage: UntypedStorage | Parts,
    geometry: tuple[Any, ...],
    requires_grad: bool,
    state: dict[str, Any],
) -> Tensor:
    """Pickles refer to this function by name, so its name and parameters must stay."""
    shape, strides, storage_offset, dtype, layout, flips = geometry
    if isinstance(storage, Parts):
        tensor = detached(storage.restored(Spec.of(shape, dtype, storage.values.device, strides, layout)), cls)
    else:
        spec = Spec.of(shape, dtype, storage.device, strides).flipped(flips)
        check_in_storage(spec, storage_offset * dtype.itemsize, storage)
        tensor = detached(on_storage(spec, storage, storage_offset * dtype.itemsize), cls)
    tensor.__dict__.update(state)
    return tensor.requires_grad_(requires_grad)


@method
def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    # The parts of a nested tensor tell its shape, which is not made of numbers.
    shape, strides = ((), ()) if self.is_nested else (self._spec.shape, self._spec.strides)
    geometry = (shape, strides, self.storage_offset(), self.dtype, self._spec.layout, self._spec.flips)
    state = {name: value for name, value in self.__dict__.items() if name not in ("_grad", "_idle_node")}
    return rebuild, (type(self), self._storage, geometry, self.requires_grad, state)


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only leaves of the tape can be copied; detach() the tensor first")
    cls, storage, geometry, requires_grad, state = __reduce_ex__(self, 2)[1]
    if self._spec.flips:
        storage, geometry = __reduce_ex__(resolved(self), 2)[1][1:3]
    memo[id(self)] = result = rebuild(cls, copy.deepcopy(storage, memo), geometry, requires_grad, {})
    result.__dict__.update(copy.deepcopy(state, memo))
    result._grad = None if self._grad is None else copy.deepcopy(self._grad, memo)
    return result
