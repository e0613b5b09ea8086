"""Dividing a weight by its largest singular value, through a hook."""

from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn import functional as F
from jittensor.nn.modules.module import Module
from jittensor.nn.utils._recomputed import Recomputed

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]


def output_dim(module: Module, dim: int | None) -> int:
    return int(getattr(module, "transposed", False) is True) if dim is None else dim


def check_iterations(count: int) -> None:
    if count <= 0:
        raise ValueError(f"spectral_norm: n_power_iterations must be positive, got {count}")


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    return [F.normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


def iterate(matrix: Tensor, left: Tensor, right: Tensor, count: int, eps: float) -> None:
    """Move two vectors, the left one first, towards the leading singular vectors."""
    matrix = matrix.detach()
    for _ in range(count):
        left.copy_(F.normalize(matrix @ right, dim=0, eps=eps))
        right.copy_(F.normalize(matrix.mH @ left, dim=0, eps=eps))


def singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # The tape keeps copies, as a second call may update the vectors before the backward pass.
    return aten.vdot(left.clone(), matrix @ right.clone())


class SpectralNorm(Recomputed):
    """The hook of `spectral_norm`."""

    _suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        check_iterations(n_power_iterations)
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool = True) -> Tensor:
        weight, left, right = (getattr(module, self.name + suffix) for suffix in self._suffixes)
        matrix = as_matrix(weight, self.dim)
        if do_power_iteration and module.training:
            iterate(matrix.mH, right, left, self.n_power_iterations, self.eps)
        return weight / singular_value(matrix, left, right)

    def _settled(self, module: Module) -> Tensor:
        return self.compute_weight(module, False)


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Module:
    """Replace a parameter with `name_orig` over its spectral norm, whose estimate each call in training refines."""
    hook = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    weight = hook._original(module)
    left, right = random_directions(as_matrix(weight, hook.dim), eps)
    module.register_parameter(f"{name}_orig", weight)  # type: ignore[arg-type]
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    hook._install(module, weight.detach())
    return module


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    """Undo `spectral_norm`, keeping the weight's value."""
    return SpectralNorm._remove_from(module, name)
