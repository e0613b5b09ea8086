"""Ready-made parametrizations."""

from __future__ import annotations

from functools import partial
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn import functional as F
from jittensor.nn.modules.module import Module
from jittensor.nn.utils.parametrize import register_parametrization
from jittensor.nn.utils.spectral_norm import (
    as_matrix,
    check_iterations,
    iterate,
    output_dim,
    random_directions,
    singular_value,
)
from jittensor.nn.utils.weight_norm import rescaled

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]


def _tensor(module: Module, name: str) -> Tensor:
    if not isinstance(found := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named {name!r}")
    return found


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return rescaled(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return aten.norm_except_dim(weight, 2, self.dim), weight


def _rename_hook_keys(name: str, module: Module, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
    keys = [f"{prefix}{name}_g", f"{prefix}{name}_v"]
    if all(key in state_dict for key in keys):
        for index, key in enumerate(keys):
            state_dict[f"{prefix}parametrizations.{name}.original{index}"] = state_dict.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Train the norms of a weight's slices along `dim` apart from their directions.

    The module also loads state dicts that were saved with `nn.utils.weight_norm`.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(partial(_rename_hook_keys, name))
    return module


class _SpectralNorm(Module):
    _FIRST_ITERATIONS = 15

    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        check_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        matrix = as_matrix(weight, dim)
        if weight.ndim > 1:
            for name, vector in zip(("_u", "_v"), random_directions(matrix, eps), strict=True):
                self.register_buffer(name, vector)
            iterate(matrix, self._u, self._v, self._FIRST_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = as_matrix(weight, self.dim)
        if self.training:
            iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Module:
    """Divide a weight by its largest singular value, whose estimate each use in training refines."""
    parametrization = _SpectralNorm(_tensor(module, name), n_power_iterations, output_dim(module, dim), eps)
    return register_parametrization(module, name, parametrization)


def _identity(like: Tensor, size: int) -> Tensor:
    return aten.eye(size, dtype=like.dtype, device=like.device)


class _Orthogonal(Module):
    """The lower triangle of the original moves away from `base`. A wide matrix is treated as its transpose."""

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, X: Tensor) -> Tensor:
        free = self._tall(X)
        rows, columns = free.shape[-2:]
        if self.orthogonal_map == "householder":
            normals = free.tril(-1)
            signs = free.diagonal(0, -2, -1).int()[..., None, :]
            frame = aten.linalg_householder_product(normals, 2 / (1 + normals.square().sum(-2))) * signs
        else:
            lower = F.pad(free.tril(), (0, rows - columns))
            skew = lower - lower.mH
            if self.orthogonal_map == "cayley":
                one = _identity(X, rows)
                frame = aten.linalg_solve(one - skew / 2, (one + skew / 2)[..., :columns])
            else:
                frame = aten.linalg_matrix_exp(skew)[..., :columns]
        return self._tall(self.base @ frame if "base" in self._buffers else frame)

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"orthogonal: expected shape {list(self.shape)}, got {list(Q.shape)}")
        frame = self._tall(Q)
        rows, columns = frame.shape[-2:]
        if "base" in self._buffers:
            filler = frame.new_empty((*frame.shape[:-1], rows - columns)).normal_()
            basis, triangle = aten.linalg_qr(aten.cat([frame, filler], -1))
            signs = triangle.diagonal(0, -2, -1).sgn()
            self.base = basis * signs.masked_fill(signs == 0, 1)[..., None, :]
            start = aten.zeros_like(Q)
            start.diagonal(0, -2, -1).fill_(-1)  # which every map takes to the identity
            return start
        if self.orthogonal_map != "householder":
            raise NotImplementedError(f"orthogonal: assigning through {self.orthogonal_map} needs use_trivialization")
        reflectors, scales = aten.geqrf(frame)
        diagonal = reflectors.diagonal(0, -2, -1)
        diagonal.copy_(aten.where(scales == 0, -diagonal, diagonal).sign())
        return self._tall(reflectors)


def orthogonal(
    module: Module, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Module:
    """Keep the rows or columns of a matrix orthonormal, by the map "matrix_exp", "cayley" or "householder"."""
    weight = _tensor(module, name)
    if weight.ndim < 2:
        raise ValueError(f"orthogonal: expected a matrix or a batch of them, got shape {list(weight.shape)}")
    maps = ["matrix_exp", "cayley", *["householder"] * (not weight.is_complex())]
    if orthogonal_map is None:
        orthogonal_map = "matrix_exp" if weight.shape[-2] == weight.shape[-1] or weight.is_complex() else "householder"
    if orthogonal_map not in maps:
        raise ValueError(f"orthogonal: orthogonal_map must be one of {maps}, got {orthogonal_map!r}")
    return register_parametrization(module, name, _Orthogonal(weight, orthogonal_map, use_trivialization), unsafe=True)
