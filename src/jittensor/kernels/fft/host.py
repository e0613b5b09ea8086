"""The three kernels, as passes of `scipy.fft` along one dimension at a time. CUDA tensors go through the host.

A pass takes its lines in blocks that depend on the shape alone. So the bits do not depend on the thread count, and
SciPy's own result, which must be copied, is small enough to stay in the cache.
"""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Sequence
from math import isqrt, prod
from typing import Any

from jittensor.core import devices
from jittensor.core.shapes import Shape, merge_dims
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.fft.cpu import twiddle
from jittensor.runtime.threads import get_num_threads

_BLOCK_BYTES = 1 << 19
# SciPy transforms several lines at once, and adjacent ones share cache lines.
_LINES_TOGETHER = 8
# Fewer lines than that, of at least this length, are transformed as matrices, which have lines enough.
_LONG_LINE = 1 << 17
# SciPy's names for dividing by 1, by the root of n, and by n, in a forward transform. An inverse one reverses them.
_NORMS = ("backward", "ortho", "forward")


@functools.lru_cache(maxsize=1)
def _helpers(process: int, count: int) -> Any:
    """A forked child, which lacks its parent's threads, gets its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count, "jittensor-fft")


def _array_at(x: Buffer, shape: Sequence[int], strides: Sequence[int]) -> Callable[[int], Any]:
    import numpy as np

    memory: Any = ctypes.c_char * (x.spec.extent * x.dtype.itemsize)
    dtype, steps = np.dtype(x.dtype.name), [stride * x.dtype.itemsize for stride in strides]
    return lambda address: np.ndarray(shape, dtype, memory.from_address(address), 0, steps)


def _blocks(shape: Sequence[int], axis: int, itemsize: int) -> list[tuple[slice, ...]]:
    """Slices of the outermost dimension that has enough positions, or else of the longest."""
    wanted = -(-prod(shape) * itemsize // _BLOCK_BYTES)
    cut = max([dim for dim in range(len(shape)) if dim != axis], key=lambda dim: min(shape[dim], wanted))
    unit = _LINES_TOGETHER if prod(shape[cut + 1 :]) in (1, shape[axis]) else 1
    step = -(-shape[cut] // (wanted * unit)) * unit
    return [(*[slice(None)] * cut, slice(start, start + step)) for start in range(0, shape[cut], step)]


class _Pass:
    """One of SciPy's transforms along one dimension. It is called with the addresses of its target and source."""

    def __init__(self, name: str, target: Buffer, source: Buffer, dim: int, normalization: int) -> None:
        import scipy.fft

        (outer, outer_steps), (inner, inner_steps) = [
            merge_dims(target.shape[part], target.strides[part], source.strides[part])
            for part in (slice(dim), slice(dim + 1, None))
        ]
        self.target_at, self.source_at = [
            _array_at(x, (*outer, x.shape[dim], *inner), (*before, x.strides[dim], *after))
            for x, before, after in zip((target, source), outer_steps, inner_steps, strict=True)
        ]
        self.blocks = _blocks((*outer, target.shape[dim], *inner), len(outer), target.dtype.itemsize)
        norm = _NORMS[2 - normalization if name.startswith("i") else normalization]
        self.function = getattr(scipy.fft, name)
        self.arguments = (target.shape[dim] if name == "irfft" else None, len(outer), norm, target is source, 1)

    def transform(self, target: Any, source: Any, blocks: list[tuple[slice, ...]]) -> None:
        for block in blocks:
            # If SciPy worked in place, NumPy skips the copy.
            target[block] = self.function(source[block], *self.arguments)

    def __call__(self, target_address: int, source_address: int) -> None:
        target, source, blocks = self.target_at(target_address), self.source_at(source_address), self.blocks
        shares = min(len(blocks), get_num_threads())
        # An executor takes no work once the main thread has ended.
        if shares == 1 or not threading.main_thread().is_alive():
            self.transform(target, source, blocks)
            return
        from concurrent.futures import wait

        helpers = _helpers(os.getpid(), get_num_threads() - 1)
        parts = [blocks[len(blocks) * share // shares : len(blocks) * (share + 1) // shares] for share in range(shares)]
        futures = [helpers.submit(self.transform, target, source, part) for part in parts[1:]]
        try:
            self.transform(target, source, parts[0])
        finally:
            wait(futures)  # they write to memory that an error would free
        for future in futures:
            future.result()


def _rows_of_split(name: str, source: Buffer, dim: int) -> int | None:
    length = source.shape[dim]
    if name not in ("fft", "ifft") or length < _LONG_LINE or source.numel >= _LINES_TOGETHER * length:
        return None
    return next((rows for rows in range(isqrt(length), 4 * _LINES_TOGETHER, -1) if length % rows == 0), None)


def _split_pass(plan: Plan, name: str, target: Buffer, source: Buffer, dim: int, norm: int, rows: int) -> None:
    """Cooley and Tukey's step: transform the columns, twiddle, and transform the rows into the transposed result."""
    others = [each for each in range(source.ndim) if each != dim]
    columns = source.shape[dim] // rows
    shape = (*[source.shape[each] for each in others], rows, columns)
    given, result = [
        x.as_strided(shape, (*[x.strides[each] for each in others], x.strides[dim] * down, x.strides[dim] * across))
        for x, down, across in ((source, columns, 1), (target, 1, rows))
    ]
    middle = plan.empty(shape, target.dtype)
    plan.call(_Pass(name, middle, given, len(others), norm), middle, given)
    twiddle(plan, middle, -1 if name == "fft" else 1)
    plan.call(_Pass(name, result, middle, len(others) + 1, norm), result, middle)


def _transform(plan: Plan, out: Buffer, self: Buffer, passes: list[tuple[str, int]], normalization: int) -> None:
    """The first pass reads `self`, and the others work in place, but for a last one that gives real numbers."""
    with plan.on(devices.CPU):
        source = plan.fetch(self)
        result = out if out.spec.device is devices.CPU else plan.empty(out.shape, out.dtype)
        spectrum = result if out.dtype.is_complex or len(passes) == 1 else plan.empty(self.shape, self.dtype)
        for name, dim in passes:
            target = result if name == "irfft" else spectrum
            if rows := _rows_of_split(name, source, dim):
                _split_pass(plan, name, target, source, dim, normalization, rows)
            else:
                plan.call(_Pass(name, target, source, dim, normalization), target, source)
            source = target
    if result is not out:
        plan.transfer(out, result)


def _passes(name: str, dims: Shape) -> list[tuple[str, int]]:
    return [(name, dim) for dim in sorted(dims, reverse=True)]


def c2c(plan: Plan, out: Buffer, self: Buffer, dim: Shape, normalization: int, forward: bool) -> None:
    if dim:
        _transform(plan, out, self, _passes("fft" if forward else "ifft", dim), normalization)
    else:
        plan.copy(out, self)


def r2c(plan: Plan, out: Buffer, self: Buffer, dim: Shape, normalization: int, onesided: bool) -> None:
    _transform(plan, out, self, [("rfft" if onesided else "fft", dim[-1]), *_passes("fft", dim[:-1])], normalization)


def c2r(plan: Plan, out: Buffer, self: Buffer, dim: Shape, normalization: int, last_dim_size: int) -> None:
    _transform(plan, out, self, [*_passes("ifft", dim[:-1]), ("irfft", dim[-1])], normalization)
