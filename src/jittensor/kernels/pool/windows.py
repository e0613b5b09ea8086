"""Where a pooling's windows lie. Kernels see every pooling as one over depth, height and width."""

from __future__ import annotations

from typing import NamedTuple

from jittensor.codegen.vocabulary import divide_unsigned
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec

# Sizes of windows stay under this, so that their products cannot overflow.
LIMIT = 1 << 31


class Window(NamedTuple):
    """Along one axis of `size` elements, there are `outputs` windows."""

    size: int
    outputs: int
    taps: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1


def per_dimension(name: str, values: Shape, rank: int, least: int) -> Shape:
    if len(values) not in (1, rank):
        raise RuntimeError(f"{name} must be one integer or a list of {rank}, but got {list(values)}")
    if min(values) < least or max(values) >= LIMIT:
        raise RuntimeError(f"{name} must be from {least} to {LIMIT - 1}, but got {list(values)}")
    return values if len(values) == rank else values * rank


def check_input(input: Spec, rank: int, first_filled: int) -> None:
    """Only the dimensions before `first_filled`, counted from the end, may be empty."""
    if input.ndim not in (rank + 1, rank + 2) or 0 in input.shape[first_filled:]:
        raise RuntimeError(f"expected {rank + 1}D or {rank + 2}D (batch mode) input, of which only the batch is empty")


def sliding(
    input: Spec, rank: int, kernel_size: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> tuple[Window, ...]:
    """The checked windows of the last `rank` dimensions."""
    lists = (
        per_dimension("kernel_size", kernel_size, rank, 1),
        per_dimension("stride", stride or kernel_size, rank, 1),
        per_dimension("padding", padding, rank, 0),
        per_dimension("dilation", dilation, rank, 1),
    )
    check_input(input, rank, -rank - 1)
    windows = []
    for size, taps, step, pad, gap in zip(input.shape[-rank:], *lists, strict=True):
        if pad > taps // 2:
            raise RuntimeError(f"pad should be at most half of the kernel size, but got pad={pad}, kernel_size={taps}")
        count = (size + 2 * pad - gap * (taps - 1) - 1 + (step - 1 if ceil_mode else 0)) // step + 1
        # No window starts in the padding at the end.
        count -= ceil_mode and (count - 1) * step >= size + pad
        if count < 1:
            raise RuntimeError(f"calculated output size {count} for an input size of {size}: output size is too small")
        windows.append(Window(size, count, taps, step, pad, gap))
    return tuple(windows)


def adaptive(input: Shape, output: Shape) -> tuple[Window, ...]:
    return tuple(map(Window, input, output))


def extents(windows: tuple[Window, ...], is_adaptive: bool) -> list[int]:
    """About how many elements a window has along each axis."""
    return [-(-each.size // each.outputs) if is_adaptive else min(each.taps, each.size) for each in windows]


def in_three_dimensions(windows: tuple[Window, ...]) -> tuple[Window, ...]:
    return (Window(1, 1),) * (3 - len(windows)) + windows


# The rest is for kernels.


def _divide_up(a: int, b: int) -> int:
    return a if b == 1 else divide_unsigned(a + b - 1, b)


def covered(window: Window, position: int, is_adaptive: bool) -> tuple[int, int]:
    """The first element of a window that is not padding, and a bound past its last."""
    if is_adaptive:
        first = divide_unsigned(position * window.size, window.outputs)
        return first, _divide_up((position + 1) * window.size, window.outputs)
    first = position * window.stride - window.padding
    end = min(first + (window.taps - 1) * window.dilation + 1, window.size)
    if first < 0:
        first += _divide_up(-first, window.dilation) * window.dilation
    return first, end


def covering(window: Window, element: int, is_adaptive: bool) -> tuple[int, int]:
    """The range of the windows that span an element."""
    if is_adaptive:
        first = divide_unsigned(element * window.outputs, window.size)
        return first, _divide_up((element + 1) * window.outputs, window.size)
    earliest = max(element + window.padding - (window.taps - 1) * window.dilation, 0)
    return _divide_up(earliest, window.stride), min(
        _divide_up(element + window.padding + 1, window.stride), window.outputs
    )


def weight(window: Window, position: int, counts_padding: int, is_adaptive: bool) -> int:
    """How many elements a window's mean divides by, along one axis."""
    if not is_adaptive and counts_padding:
        return min(window.taps, window.size + 2 * window.padding - position * window.stride)
    first, end = covered(window, position, is_adaptive)
    return end - first
