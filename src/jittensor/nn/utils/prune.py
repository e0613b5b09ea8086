"""Masking parts of a parameter. `amount` is a count if it is an int, and otherwise a fraction of what is unmasked."""

from __future__ import annotations

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules.module import Module

__all__ = [
    "BasePruningMethod",
    "CustomFromMask",
    "Identity",
    "L1Unstructured",
    "LnStructured",
    "PruningContainer",
    "RandomStructured",
    "RandomUnstructured",
    "custom_from_mask",
    "global_unstructured",
    "identity",
    "is_pruned",
    "l1_unstructured",
    "ln_structured",
    "random_structured",
    "random_unstructured",
    "remove",
]


class BasePruningMethod(ABC):
    """A hook that sets `name` to `name_orig * name_mask` before each call.

    A subclass defines `compute_mask`, and `PRUNING_TYPE`, which says what it sees of a tensor that is already pruned:
    the remaining elements ("unstructured"), the remaining slices along its `dim` ("structured") or all ("global").
    """

    PRUNING_TYPE: str
    _tensor_name: str

    @abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with more zeros where the scores `t` say."""

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Tensor | None = None, **kwargs: Any
    ) -> BasePruningMethod:
        """Prune a parameter, after any earlier pruning, by `cls(*args, **kwargs)`."""
        method, tensor, key = cls(*args, **kwargs), getattr(module, name), _hook_key(module, name)
        method._tensor_name = name
        if key is not None:
            earlier = module._forward_pre_hooks[key]
            method = PruningContainer(*earlier if isinstance(earlier, PruningContainer) else [earlier], method)
        mask = method.compute_mask(_scores(tensor, importance_scores), _mask(module, name).clone())
        if key is None:
            module.register_parameter(f"{name}_orig", tensor)
            del module._parameters[name]
        else:
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A pruned copy of a tensor."""
        mask = aten.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), mask)

    def remove(self, module: Module) -> None:
        """Make the zeros part of the parameter, and drop the mask."""
        name, pruned = self._tensor_name, self.apply_mask(module)
        parameter = module._parameters.pop(f"{name}_orig")
        parameter.data = pruned
        del module._buffers[f"{name}_mask"]
        setattr(module, name, parameter)


def _hook_key(module: Module, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if isinstance(hook, BasePruningMethod) and hook._tensor_name == name), None)


def _mask(module: Module, name: str) -> Tensor:
    mask = module._buffers.get(f"{name}_mask")
    return aten.ones_like(getattr(module, name)) if mask is None else mask


def _scores(tensor: Tensor, scores: Tensor | None) -> Tensor:
    if scores is not None and scores.shape != tensor.shape:
        raise AssertionError(f"prune: expected scores of shape {list(tensor.shape)}, got {list(scores.shape)}")
    return (tensor if scores is None else scores).detach()


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order. The last one works on what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        if args:
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"PruningContainer: expected a BasePruningMethod, got {type(method).__name__}")
        if method._tensor_name != self._tensor_name:
            raise ValueError(f"PruningContainer: it prunes {self._tensor_name!r}, not {method._tensor_name!r}")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return _prune_further(self[-1], t, default_mask)


def _prune_further(method: Any, scores: Tensor, mask: Tensor) -> Tensor:
    mask = mask.to(scores.dtype, copy=True)
    remaining: Any = ...
    if method.PRUNING_TYPE == "unstructured":
        remaining = mask == 1
    elif method.PRUNING_TYPE == "structured":
        remaining = (*[slice(None)] * range(mask.ndim)[method.dim], _slices(mask, method.dim).any(1).bool())
    elif method.PRUNING_TYPE != "global":
        raise ValueError(f"prune: unknown PRUNING_TYPE {method.PRUNING_TYPE!r}")
    mask[remaining] = method.compute_mask(scores[remaining], mask[remaining]).to(mask.dtype)
    return mask


def _slices(tensor: Tensor, dim: int) -> Tensor:
    if tensor.ndim < 2:
        raise ValueError(f"prune: structured pruning needs at least 2 dimensions, got shape {list(tensor.shape)}")
    return tensor.movedim(dim, 0).flatten(1)


class Identity(BasePruningMethod):
    """Masks nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Masks where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(f"prune: expected a mask of shape {list(t.shape)}, got {list(self.mask.shape)}")
        return default_mask * self.mask.to(default_mask.dtype)


class _ByAmount(BasePruningMethod):
    def __init__(self, amount: float) -> None:
        if not isinstance(amount, numbers.Real):
            raise TypeError(f"prune: amount must be an int or a float, got {type(amount).__name__}")
        if amount < 0 or (amount > 1 and not isinstance(amount, numbers.Integral)):
            raise ValueError(f"prune: amount must be a count, or a fraction from 0 to 1, got {amount}")
        self.amount: Any = amount

    def _zero_lowest(self, scores: Tensor, mask: Tensor, dim: int) -> Tensor:
        """`mask`, with zeros in the slices along `dim` whose scores are the lowest."""
        count = int(self.amount) if isinstance(self.amount, numbers.Integral) else round(self.amount * len(scores))
        if count > len(scores):
            raise ValueError(f"prune: cannot prune {count} of {len(scores)}")
        return mask.index_fill(dim, scores.topk(count, largest=False).indices, 0)


class L1Unstructured(_ByAmount):
    """Masks the elements of least magnitude."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._zero_lowest(t.abs().flatten(), default_mask.flatten(), 0).reshape(t.shape)


class RandomUnstructured(_ByAmount):
    """Masks elements at random."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._zero_lowest(aten.rand(t.numel(), device=t.device), default_mask.flatten(), 0).reshape(t.shape)


class LnStructured(_ByAmount):
    """Masks the slices along `dim` of least `n`-norm."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.n == "nuc":
            norms = aten.linalg_svdvals(t.movedim(self.dim, 0)).sum(-1)
        else:
            norms = _slices(t, self.dim).norm(2 if self.n == "fro" else self.n, 1)
        return self._zero_lowest(norms, default_mask, self.dim)


class RandomStructured(_ByAmount):
    """Masks slices along `dim` at random."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._zero_lowest(aten.rand(len(_slices(t, self.dim)), device=t.device), default_mask, self.dim)


def identity(module: Module, name: str) -> Module:
    """Prune a parameter by `Identity`."""
    Identity.apply(module, name)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Module:
    """Prune a parameter by `CustomFromMask`."""
    CustomFromMask.apply(module, name, mask)
    return module


def l1_unstructured(module: Module, name: str, amount: float, importance_scores: Tensor | None = None) -> Module:
    """Prune a parameter by `L1Unstructured`."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Module:
    """Prune a parameter by `RandomUnstructured`."""
    RandomUnstructured.apply(module, name, amount)
    return module


def ln_structured(
    module: Module, name: str, amount: float, n: float | str, dim: int, importance_scores: Tensor | None = None
) -> Module:
    """Prune a parameter by `LnStructured`."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def random_structured(module: Module, name: str, amount: float, dim: int) -> Module:
    """Prune a parameter by `RandomStructured`."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several parameters, given as (module, name), as if they were one."""
    method, places, given = pruning_method(**kwargs), list(parameters), importance_scores or {}
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"global_unstructured: the method must be unstructured, not {method.PRUNING_TYPE}")
    scores = [_scores(getattr(*place), given.get(place)) for place in places]
    masks = aten.cat([_mask(*place).flatten() for place in places])
    masks = _prune_further(method, aten.cat([each.flatten() for each in scores]), masks)
    for place, like, mask in zip(places, scores, masks.split([each.numel() for each in scores]), strict=True):
        custom_from_mask(*place, mask.reshape(like.shape))


def remove(module: Module, name: str) -> Module:
    """Make the pruning of a parameter permanent."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"prune.remove: {name!r} of {type(module).__name__} is not pruned")
    module._forward_pre_hooks.pop(key).remove(module)
    return module


def is_pruned(module: Module) -> bool:
    """Whether any parameter of the module or its descendants is pruned."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
