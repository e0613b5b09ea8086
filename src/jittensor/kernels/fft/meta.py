from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.kernels.matmul.meta import check_same_dtype


def _check(self: Spec, dim: Shape, normalization: int, is_complex: bool) -> None:
    if self.dtype.is_complex != is_complex or self.dtype.to_real() not in (dtypes.float32, dtypes.float64):
        wanted = "complex64 or complex128" if is_complex else "float32 or float64"
        raise RuntimeError(f"expected dtype {wanted}, but got {self.dtype.name}")
    if any(not 0 <= each < self.ndim for each in dim) or len(set(dim)) != len(dim):
        raise RuntimeError(f"expected distinct dimensions, counted from the front, but got {list(dim)}")
    if any(not self.shape[each] for each in dim):
        raise RuntimeError("a transform needs at least one data point")
    if normalization not in (0, 1, 2):
        raise RuntimeError(f"normalization must be 0, 1 or 2, but is {normalization}")


def _with_last_size(self: Spec, dim: Shape, size: int) -> Shape:
    return (*self.shape[: dim[-1]], size, *self.shape[dim[-1] + 1 :])


def c2c(self: Spec, dim: Shape, normalization: int, forward: bool) -> Spec:
    _check(self, dim, normalization, is_complex=True)
    return self.new()


def r2c(self: Spec, dim: Shape, normalization: int, onesided: bool) -> Spec:
    _check(self, dim, normalization, is_complex=False)
    if not dim:
        raise RuntimeError("at least one dimension must be transformed")
    shape = _with_last_size(self, dim, self.shape[dim[-1]] // 2 + 1) if onesided else self.shape
    return self.new(shape, self.dtype.to_complex())


def c2r(self: Spec, dim: Shape, normalization: int, last_dim_size: int) -> Spec:
    _check(self, dim, normalization, is_complex=True)
    if not dim:
        raise RuntimeError("at least one dimension must be transformed")
    if last_dim_size < 1 or self.shape[dim[-1]] != last_dim_size // 2 + 1:
        raise RuntimeError(f"{self.shape[dim[-1]]} frequencies cannot give {last_dim_size} data points")
    return self.new(_with_last_size(self, dim, last_dim_size), self.dtype.to_real())


def overlap_add(frames: Spec, window: Spec, hop: int, length: int) -> Spec:
    if frames.ndim != 3 or window.shape != frames.shape[2:] or hop < 1:
        raise RuntimeError("expected a batch of frames, a window of their length, and a positive hop")
    check_same_dtype(frames, window.new(dtype=frames.dtype) if window.dtype is frames.dtype.to_real() else window)
    return frames.new((frames.shape[0], length))
