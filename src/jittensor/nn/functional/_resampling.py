"""Images and volumes sampled at other places."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = [
    "GRID_SAMPLE_INTERPOLATION_MODES",
    "GRID_SAMPLE_PADDING_MODES",
    "affine_grid",
    "grid_sample",
    "interpolate",
    "upsample",
    "upsample_bilinear",
    "upsample_nearest",
]

Sizes = int | Sequence[int] | None
Scales = float | Sequence[float] | None

GRID_SAMPLE_INTERPOLATION_MODES = {"bilinear": 0, "nearest": 1, "bicubic": 2}
GRID_SAMPLE_PADDING_MODES = {"zeros": 0, "border": 1, "reflection": 2}

# By mode, number of resized dimensions and antialiasing.
_OPERATORS = {
    **{("nearest", rank, False): f"upsample_nearest{rank}d" for rank in (1, 2, 3)},
    **{("nearest-exact", rank, False): f"_upsample_nearest_exact{rank}d" for rank in (1, 2, 3)},
    **{("area", rank, False): f"adaptive_avg_pool{rank}d" for rank in (1, 2, 3)},
    ("linear", 1, False): "upsample_linear1d",
    ("bilinear", 2, False): "upsample_bilinear2d",
    ("trilinear", 3, False): "upsample_trilinear3d",
    ("bicubic", 2, False): "upsample_bicubic2d",
    ("bilinear", 2, True): "_upsample_bilinear2d_aa",
    ("bicubic", 2, True): "_upsample_bicubic2d_aa",
    ("lanczos", 2, True): "_upsample_lanczos2d_aa",
}
_WITHOUT_CORNERS = ("nearest", "nearest-exact", "area")


def _per_dimension(name: str, value: Any, input: Tensor) -> Any:
    rank = input.ndim - 2
    if not isinstance(value, list | tuple):
        return None if value is None else [value] * rank
    if len(value) != rank:
        raise ValueError(
            f"interpolate: {name} {list(value)} needs an item for each dimension after the first two "
            f"of the input, whose shape is {list(input.shape)}"
        )
    return value


def _resizer(mode: str, rank: int, align_corners: bool | None, antialias: bool) -> Any:
    if align_corners is not None and mode in _WITHOUT_CORNERS:
        raise ValueError(f"interpolate: align_corners cannot be set in the mode {mode!r}")
    if mode == "lanczos" and rank == 2 and (align_corners or not antialias):
        raise ValueError("interpolate: the mode 'lanczos' needs antialias=True, and cannot align corners")
    if name := _OPERATORS.get((mode, rank, bool(antialias))):
        return getattr(aten, name)
    if antialias:
        raise ValueError("interpolate: antialias needs a 4D input and the mode 'bilinear', 'bicubic' or 'lanczos'")
    modes = sorted({each for each, dims, _ in _OPERATORS if dims == rank})
    remedy = f"its modes are {modes}" if modes else "it must have 3, 4 or 5"
    raise NotImplementedError(f"interpolate: no mode {mode!r} for an input of {rank + 2} dimensions: {remedy}")


def interpolate(
    input: Tensor,
    size: Sizes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes all dimensions but the first two, to a `size` or by a `scale_factor`.

    The modes are `nearest`, `nearest-exact` and `area`; `linear` for signals; `bilinear`, `bicubic` and `lanczos` for
    images; and `trilinear` for volumes. `align_corners` makes the centres of the corner pixels coincide, rather than
    their outer edges. `antialias` widens the filter where an image shrinks, and `lanczos` needs it.
    `recompute_scale_factor` samples by the ratio of the rounded sizes, rather than by `scale_factor` itself.
    """
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: exactly one of size and scale_factor should be given")
    if recompute_scale_factor and size is not None:
        raise ValueError("interpolate: recompute_scale_factor has no meaning when size is given")
    sizes, scales = _per_dimension("size", size, input), _per_dimension("scale_factor", scale_factor, input)
    resize = _resizer(mode, input.ndim - 2, align_corners, antialias)
    if scales and (recompute_scale_factor or mode == "area"):
        sizes, scales = [int(old * float(scale)) for old, scale in zip(input.shape[2:], scales, strict=True)], None
    if mode == "area":
        return resize(input, sizes)
    return (
        resize(input, sizes, scales) if mode in _WITHOUT_CORNERS else resize(input, sizes, bool(align_corners), scales)
    )


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"nn.functional.{name} is deprecated; use nn.functional.interpolate", stacklevel=3)


def upsample(
    input: Tensor,
    size: Sizes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The old name of `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Sizes = None, scale_factor: Scales = None) -> Tensor:
    """The old name of `interpolate` in the mode `nearest`."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Sizes = None, scale_factor: Scales = None) -> Tensor:
    """The old name of `interpolate` in the mode `bilinear`, with aligned corners."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", True)


def _aligns_corners(name: str, align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn(
            f"{name}: align_corners is False by default; code for PyTorch before 1.3 needs True", stacklevel=3
        )
    return bool(align_corners)


def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Samples images or volumes at the points of a grid, whose last dimension holds (x, y) or (x, y, z).

    The coordinates -1 and 1 are the input's outer edges, or with `align_corners` the centres of its corner pixels.
    The mode is `bilinear`, `nearest` or, for images, `bicubic`. Beyond the edges lie `zeros`, the `border` repeated,
    or the input's `reflection`.
    """
    choices = ((mode, GRID_SAMPLE_INTERPOLATION_MODES), (padding_mode, GRID_SAMPLE_PADDING_MODES))
    for choice, known in choices:
        if choice not in known:
            raise ValueError(f"grid_sample: expected one of {list(known)}, but got {choice!r}")
    numbers = [known[choice] for choice, known in choices]
    return aten.grid_sampler(input, grid, *numbers, _aligns_corners("grid_sample", align_corners))


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid for `grid_sample` that applies a batch of 2x3 or 3x4 affine matrices. `size` is the output's shape."""
    if len(size) not in (4, 5):
        raise NotImplementedError(f"affine_grid: size must have 4 or 5 items, but it is {list(size)}")
    rank = len(size) - 2
    if not theta.is_floating_point() or theta.shape[1:] != (rank, rank + 1):
        raise ValueError(f"affine_grid: expected floating {rank}x{rank + 1} matrices, but theta is {theta._spec}")
    if min(size) < 1:
        raise ValueError(f"affine_grid: expected positive sizes, but got {list(size)}")
    if align_corners and min(size[2:]) == 1:
        warnings.warn("affine_grid: with align_corners, a dimension of one pixel has the coordinate 0", stacklevel=2)
    return aten.affine_grid_generator(theta, size, _aligns_corners("affine_grid", align_corners))
