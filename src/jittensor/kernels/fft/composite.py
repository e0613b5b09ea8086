"""The functions of `jittensor.fft`. Each crops or pads its input, and calls one of three kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import copysign, inf
from typing import Any

from jittensor.core import dtypes
from jittensor.core.promotion import floating_type
from jittensor.core.shapes import Shape, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.creation.meta import created

_c2c, _r2c, _c2r = operator("_fft_c2c"), operator("_fft_r2c"), operator("_fft_c2r")
# What a forward transform divides by: 1, the root of n, or n. The inverse divides by the rest of n.
_NORMALIZATIONS = {None: 0, "backward": 0, "ortho": 1, "forward": 2}


def _normalization(norm: str | None, forward: bool) -> int:
    if norm not in _NORMALIZATIONS:
        raise RuntimeError(f"norm must be 'backward', 'ortho' or 'forward', but is {norm!r}")
    return _NORMALIZATIONS[norm] if forward else 2 - _NORMALIZATIONS[norm]


def _dimensions(ndim: int, s: Shape | None, dim: Shape | None) -> Shape:
    if dim is None:
        if s is not None and len(s) > ndim:
            raise RuntimeError(f"got {len(s)} sizes for a tensor of {ndim} dimensions")
        return tuple(range(0 if s is None else ndim - len(s), ndim))
    if dim and not ndim:
        raise IndexError(f"Dimension specified as {dim[0]} but tensor has no dimensions")
    if s is not None and len(s) != len(dim):
        raise RuntimeError(f"the sizes {list(s)} and the dimensions {list(dim)} must have the same length")
    return wrap_dims(dim, ndim)


def _require_points(count: int) -> int:
    if count < 1:
        raise RuntimeError(f"invalid number of data points ({count})")
    return count


def _resized(self: Tensor, dims: Shape, s: Shape | None) -> Tensor:
    """In a floating type, and cropped or padded with zeros at the end. A size of -1 is the present one."""
    x = self if self._spec.dtype.category >= dtypes.FLOATING else self.to(floating_type(self.dtype))
    if s is None:
        return x
    padding = [0] * (2 * x.ndim)
    for dim, size in zip(dims, s, strict=True):
        if size != -1 and _require_points(size) < x.shape[dim]:
            x = x.narrow(dim, 0, size)
        padding[-1 - 2 * dim] = max(size - x.shape[dim], 0)
    return aten.constant_pad_nd(x, padding) if any(padding) else x


def _as_complex(x: Tensor) -> Tensor:
    if x.dtype.itemsize < 4:
        raise RuntimeError(f"expected at least single precision, but got {x.dtype.name}")
    return x.to(x.dtype.to_complex())


def _from_real(x: Tensor, dims: Shape, norm: str | None, forward: bool, onesided: bool) -> Tensor:
    spectrum = _r2c.call(x, dims, _normalization(norm, forward), onesided)
    return spectrum if forward else spectrum.conj()


def _whole(self: Tensor, s: Shape | None, dim: Shape | None, norm: str | None, forward: bool) -> Tensor:
    dims = _dimensions(self.ndim, s, dim)
    x = _resized(self, dims, s)
    if x._spec.dtype.is_complex:
        return _c2c.call(x, dims, _normalization(norm, forward), forward)
    if dims:
        return _from_real(x, dims, norm, forward, onesided=False)
    return _whole(_as_complex(x), s, dim, norm, forward)


def _to_half(self: Tensor, s: Shape | None, dim: Shape | None, norm: str | None, forward: bool) -> Tensor:
    dims = _dimensions(self.ndim, s, dim)
    return _from_real(_resized(self, dims, s), dims, norm, forward, onesided=True)


def _from_half(self: Tensor, s: Shape | None, dim: Shape | None, norm: str | None, forward: bool) -> Tensor:
    dims = _dimensions(self.ndim, s, dim)
    if not dims:
        raise RuntimeError("at least one dimension must be transformed")
    if s is None or s[-1] == -1:
        length = _require_points(2 * (self.shape[dims[-1]] - 1))
    else:
        length, s = _require_points(s[-1]), (*s[:-1], s[-1] // 2 + 1)
    x = _as_complex(_resized(self, dims, s))
    return _c2r.call(x.conj_physical() if forward else x, dims, _normalization(norm, forward), length)


def _variants(transform: Callable[..., Tensor], forward: bool) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """Along one dimension, and over several. As in PyTorch, only the first may give a conjugate view."""

    def along_one(self: Tensor, n: int | None, dim: int, norm: str | None) -> Tensor:
        return transform(self, None if n is None else (_require_points(n),), (dim,), norm, forward)

    return along_one, lambda self, s, dim, norm: transform(self, s, dim, norm, forward).resolve_conj()


fft, fftn = _variants(_whole, forward=True)
ifft, ifftn = _variants(_whole, forward=False)
rfft, rfftn = _variants(_to_half, forward=True)
ihfft, ihfftn = _variants(_to_half, forward=False)
hfft, hfftn = _variants(_from_half, forward=True)
irfft, irfftn = _variants(_from_half, forward=False)


def _shift(self: Tensor, dim: Shape | None, direction: int) -> Tensor:
    dims = _dimensions(self.ndim, None, dim)
    return self.roll([direction * (self.shape[each] // 2) for each in dims], dims) if dims else self.clone()


fftshift, ifftshift = partial(_shift, direction=1), partial(_shift, direction=-1)


def _frequencies(n: int, d: float, *options: Any, onesided: bool) -> Tensor:
    spec = created((n,), *options)
    if not spec.dtype.is_floating_point:
        raise RuntimeError(f"expected a floating point dtype, but got {spec.dtype.name}")
    steps = aten.arange(n // 2 + 1 if onesided else n, device=spec.device)
    if not onesided:
        steps[(n + 1) // 2 :].sub_(n)
    return steps.to(dtypes.compute_type(spec.dtype)).mul_(1 / (n * d) if n * d else copysign(inf, d)).to(spec.dtype)


fftfreq, rfftfreq = partial(_frequencies, onesided=False), partial(_frequencies, onesided=True)
