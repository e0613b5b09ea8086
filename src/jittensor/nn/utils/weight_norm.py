"""Training the length and the direction of a weight apart, through a hook."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules.module import Module
from jittensor.nn.parameter import Parameter
from jittensor.nn.utils._recomputed import Recomputed

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]


def rescaled(length: Tensor, direction: Tensor, dim: int) -> Tensor:
    return direction * (length / aten.norm_except_dim(direction, 2, dim))


class WeightNorm(Recomputed):
    """The hook of `weight_norm`."""

    _suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        return rescaled(getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v"), self.dim)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Replace a parameter with `name_g`, the norms of its slices along `dim`, and `name_v`, their directions."""
    hook = WeightNorm(name, dim)
    weight = hook._original(module)
    module.register_parameter(f"{name}_g", Parameter(aten.norm_except_dim(weight, 2, hook.dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook._install(module, hook.compute_weight(module))
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    """Undo `weight_norm`, keeping the weight's value."""
    return WeightNorm._remove_from(module, name)
