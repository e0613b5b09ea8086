"""One level of `vmap`. A wrapper has a sample's spec; its inner tensor has one more dimension, in front."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NoReturn, Self
from weakref import WeakValueDictionary

from jittensor.autograd.batching import functions, randomness
from jittensor.autograd.batching.rules import Batch
from jittensor.autograd.grad_mode import enable_grad
from jittensor.autograd.wrappers import UNLINKED_VIEWS, Wrapper, is_view, map_operands, map_tensors, rebinds, tensors_of
from jittensor.core.spec import CONJUGATE, NEGATIVE, Spec
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, private
from jittensor.dispatch.modes import Transform
from jittensor.dispatch.operators import Operator


class _NoMemory:
    """In place of a storage, so that nothing can take one sample's data for all of them."""

    __slots__ = ("length",)
    length: int  # of a widened tensor, whose views are checked against it

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise RuntimeError(
            "vmap: a batched tensor has no data of its own, so it can be neither read inside the function "
            "nor used after it has returned; return it instead"
        )

    def __reduce__(self) -> NoReturn:
        self.__getattr__("address")


class BatchedTensor(Wrapper):
    __slots__ = ()
    _is_batched = True

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        if requires_grad != self.requires_grad:
            raise RuntimeError("requires_grad_: it cannot be changed inside vmap; use func.grad, or detach()")
        return self


@lru_cache(maxsize=4096)
def _sample_spec(spec: Spec) -> Spec:
    if spec.prefix:
        raise NotImplementedError(f"vmap: only dense tensors can be batched, not {spec}")
    return spec.restrided(spec.shape[1:], spec.strides[1:])


def _window(batch: Tensor, spec: Spec, skipped_bytes: int) -> Tensor:
    """The view with a spec of each sample's memory."""
    shape, strides = spec.shape, spec.strides
    is_paired = spec.dtype.is_complex and not batch.is_complex()
    if is_paired:
        shape, strides = (*shape, 2), (*[2 * step for step in strides], 1)
    elif batch.is_complex() and not spec.dtype.is_complex:
        batch = aten.view_as_real(batch)
    if batch.dtype is not (spec.dtype.to_real() if is_paired else spec.dtype):
        raise NotImplementedError(f"vmap: batched values of {batch.dtype} were written under a view of them as {spec}")
    view = private.restride(batch, (len(batch), *shape), (batch.stride(0), *strides), skipped_bytes // batch.itemsize)
    view = aten.view_as_complex(view) if is_paired else view
    view = aten._conj(view) if spec.flips & CONJUGATE else view
    return aten._neg_view(view) if spec.flips & NEGATIVE else view


class BatchLevel(Transform):
    """A tensor made inside the function is *widened*, to a copy for each sample, when a batched value is written."""

    def __init__(self, size: int, randomness: str = "error") -> None:
        self.size, self.randomness = size, randomness
        # The unbatched results of operators, each by its own identity and by that of its storage.
        self.made_here: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
        self.kept_alive: list[Tensor | None] = []
        # Each widened tensor with its offset and its copies, by its own identity and by its storages, old and new.
        self.widened: dict[Any, tuple[Tensor, int, Tensor]] = {}

    def wrap(self, inner: Tensor) -> BatchedTensor:
        wrapper = detached(inner, BatchedTensor)
        wrapper._spec, wrapper._storage = _sample_spec(inner._spec), _NoMemory()  # type: ignore[assignment]
        wrapper._level, wrapper._inner = self, inner
        return wrapper

    def alias(self, wrapper: BatchedTensor) -> BatchedTensor:
        return self.wrap(wrapper._inner)

    def current(self, tensor: Tensor) -> Any:
        """A wrapper if the tensor has been widened, else the tensor."""
        if not self.widened or tensor._level is self:
            return tensor
        base = tensor if tensor._base is None else tensor._base
        found = self.widened.get(id(base)) or self.widened.get(tensor._storage)
        if found is None:
            return tensor
        (whole, offset, inner), spec = found, tensor._spec
        if spec is not _sample_spec(inner._spec) or tensor._offset != offset:
            inner = _window(inner, spec, tensor._offset - offset)
        return self.wrap(inner if base is whole else inner.detach())

    def owns(self, value: Any) -> bool:
        return isinstance(value, Tensor) and self.current(value)._level is self

    def stacked(self, tensor: Tensor) -> Tensor:
        """The tensor's value for every sample."""
        found = self.current(tensor)
        return found._inner if found._level is self else tensor.expand(self.size, *tensor.shape)

    def writable(self, name: str, tensor: Tensor) -> Any:
        """A wrapper for a tensor that takes another value for each sample."""
        if (found := self.current(tensor))._level is self:
            return found
        base = self._origin(tensor)
        if base is None or not base._spec.is_dense or base._spec.prefix:
            raise RuntimeError(
                f"vmap: {name} would write a value for each sample to a tensor from outside the function, which has "
                "room for one; pass that tensor as a batched input, or clone() it inside the function"
            )
        with enable_grad():
            shape, strides = (self.size, *base.shape), (base.numel(), *base.stride())
            entry = base, base._offset, aten.new_empty_strided(base, shape, strides).copy_(base)
        self.widened[id(base)] = self.widened[base._storage] = entry
        retired = _NoMemory()
        retired.length = base._offset + base.nbytes
        base._storage = retired  # type: ignore[assignment]
        self.widened[base._storage], self.hides_gradients = entry, True
        return self.current(tensor)

    def takes_whole(self, operator: Operator) -> bool:
        return rebinds(operator)

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        current = map_operands(self.current, operator, arguments) if self.widened else arguments
        is_batched = self in [each._level for each in tensors_of(operator, current)]
        if randomness.draws(operator, arguments):
            return randomness.call(Batch(self, operator, current, arguments), is_batched)
        if not is_batched:
            return self.unbatched(operator, arguments)
        if is_view(operator) and current[0] is not arguments[0] and operator.name not in UNLINKED_VIEWS:
            return operator.below_tape(*arguments)  # a view of a widened tensor is found through its base
        return Batch(self, operator, current, arguments).compute()

    def unbatched(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        result = operator.call(*arguments)
        if not (operator.written_positions or is_view(operator)):
            map_tensors(self._note, result)
        elif operator.name in UNLINKED_VIEWS:  # unlike other views, it does not refer to its source
            self.kept_alive.append(self._origin(result))
        return result

    def _note(self, result: Tensor) -> None:
        base = result if result._base is None else result._base
        self.made_here[id(base)] = self.made_here[id(base._storage)] = base

    def _origin(self, tensor: Tensor) -> Tensor | None:
        base = tensor if tensor._base is None else tensor._base
        found = self.made_here.get(id(base))
        found = self.made_here.get(id(tensor._storage)) if found is None else found
        return found if found is not None and (found is base or found._storage is tensor._storage) else None

    def apply_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        return functions.apply(self, function, args, kwargs)
