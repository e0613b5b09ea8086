"""Everything about a tensor but its data."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape, Size, check_rank, dense_strides, format_order, is_dense_in_order, memory_order

MAX_INTERNED = 1 << 14
_LIMIT = 1 << 63
# The bits of `Spec.flips`: a tensor's values are the conjugates, or the negatives, of what its memory holds.
CONJUGATE, NEGATIVE = 1, 2
UNRESOLVED = "the tensor is a conjugate or negative view; call resolve_conj() or resolve_neg() first"
# The prefixes seen so far. While there is none, a call need not look at its operands' layouts.
COMPOSED: set[str] = set()
_interned: dict[tuple[object, ...], Spec] = {}


class Spec:
    """Shape, strides (in elements), dtype, device and layout. Make one with `Spec.of`.

    Equal specs are nearly always one object, so caches are keyed by identity, which is fast. Only a cache may rely
    on that: the table of specs is bounded, and forgets.
    """

    __slots__ = (
        "device", "dtype", "extent", "flips", "is_contiguous", "is_dense", "layout", "ndim", "numel", "prefix",
        "shape", "size", "strides",
    )  # fmt: skip

    def __init__(
        self,
        shape: Shape,
        strides: Shape,
        dtype: dtypes.dtype,
        device: devices.device,
        layout: devices.layout,
        flips: int,
    ) -> None:
        check_rank(shape)
        if len(shape) != len(strides):
            raise RuntimeError(f"shape {list(shape)} and strides {list(strides)} differ in length")
        if shape and min(shape) < 0:
            raise RuntimeError(f"negative dimension in shape {list(shape)}")
        if shape and min(strides) < 0:
            raise RuntimeError(f"negative strides are not supported, got {list(strides)}")
        self.shape, self.strides, self.dtype, self.device, self.layout = shape, strides, dtype, device, layout
        self.size = tuple.__new__(Size, shape)
        self.ndim, self.flips = len(shape), flips
        # Of its dispatch keys. It is empty unless the tensor is composed of dense ones.
        self.prefix = "Quantized" if dtype in dtypes.QUANTIZED else devices.KEY_PREFIXES.get(layout, "")
        if self.prefix:
            COMPOSED.add(self.prefix)
        self.numel = prod(shape)
        # How many elements of storage lie from the first element to the last.
        self.extent = self.numel and 1 + sum([(size - 1) * step for size, step in zip(shape, strides, strict=True)])
        if max((self.numel, self.extent * dtype.itemsize, *shape, *strides)) >= _LIMIT:
            raise RuntimeError(f"the size of a tensor of shape {list(shape)} and strides {list(strides)} overflows")
        dims = range(self.ndim)
        self.is_contiguous = not self.numel or is_dense_in_order(shape, strides, dims)
        # Contiguous in some order of its dimensions: no gaps, and no element stored twice.
        self.is_dense = self.is_contiguous or (
            self.extent == self.numel and is_dense_in_order(shape, strides, sorted(dims, key=lambda dim: -strides[dim]))
        )

    @staticmethod
    def of(
        shape: Iterable[int],
        dtype: dtypes.dtype,
        device: devices.device = devices.CPU,
        strides: Iterable[int] | None = None,
        layout: devices.layout = devices.strided,
        flips: int = 0,
    ) -> Spec:
        """The spec with these properties; contiguous unless `strides` are given."""
        shape = tuple(shape)
        key = (shape, dense_strides(shape) if strides is None else tuple(strides), dtype, device, layout, flips)
        found = _interned.get(key)
        if found is None:
            if len(_interned) >= MAX_INTERNED:
                _interned.clear()
            found = _interned[key] = Spec(*key)
        return found

    def new(self, shape: Iterable[int] | None = None, dtype: dtypes.dtype | None = None) -> Spec:
        """A contiguous spec on the same device, by default of the same shape and dtype."""
        return Spec.of(self.shape if shape is None else shape, dtype or self.dtype, self.device)

    def like(
        self,
        dtype: dtypes.dtype | None = None,
        memory_format: devices.memory_format | None = None,
        device: devices.device | None = None,
    ) -> Spec:
        """A dense spec of the same shape, by default with its dimensions in the same order in memory."""
        if memory_format is not None and memory_format is not devices.preserve_format:
            strides = dense_strides(self.shape, format_order(memory_format, self.ndim))
        elif self.is_dense:
            strides = self.strides
        else:
            strides = dense_strides(self.shape, memory_order(self.shape, self.strides))
        return Spec.of(self.shape, dtype or self.dtype, device or self.device, strides)

    def restrided(self, shape: Iterable[int], strides: Iterable[int]) -> Spec:
        """The spec of a view."""
        return Spec.of(shape, self.dtype, self.device, strides, flips=self.flips)

    def flipped(self, flips: int) -> Spec:
        """With some of CONJUGATE and NEGATIVE toggled. Kernels never see either."""
        return Spec.of(self.shape, self.dtype, self.device, self.strides, self.layout, self.flips ^ flips)

    def is_in_format(self, memory_format: devices.memory_format) -> bool:
        if memory_format in (devices.contiguous_format, devices.preserve_format):
            return self.is_contiguous
        rank = 4 if memory_format is devices.channels_last else 5
        return self.ndim == rank and is_dense_in_order(self.shape, self.strides, format_order(memory_format, rank))

    @property
    def suggested_format(self) -> devices.memory_format:
        """Channels-last if the strides are in that order and not also in the usual one."""
        if self.ndim not in (4, 5) or not self.numel or not self.strides[1]:
            return devices.contiguous_format
        least = 0
        for dim in (1, *range(self.ndim - 1, 1, -1), 0):
            if self.strides[dim] < least or (dim == 0 and least == self.strides[1]):
                return devices.contiguous_format
            least = self.strides[dim] * self.shape[dim]
        return devices.channels_last if self.ndim == 4 else devices.channels_last_3d

    @property
    def is_expanded(self) -> bool:
        """Whether a stride of 0 makes several elements one."""
        steps = zip(self.shape, self.strides, strict=True)
        return not self.is_dense and any(size > 1 and not step for size, step in steps)

    @property
    def may_overlap(self) -> bool:
        """False if no two elements can share memory."""
        reach = 0
        for step, size in sorted(zip(self.strides, self.shape, strict=True)):
            if size > 1 and step <= reach:
                return self.numel > 0
            reach += step * (size - 1)
        return False

    def __repr__(self) -> str:
        kind = "" if self.layout is devices.strided else f"{self.layout.name} "
        return f"{kind}{self.dtype.name}{list(self.shape)}" + (
            "" if self.device is devices.CPU else f" on {self.device}"
        )
