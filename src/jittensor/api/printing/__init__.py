"""Tensors as text, character for character as PyTorch prints them, so that doctests and logs carry over."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from jittensor.api.printing.elements import Axis, pick
from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.state import get_default_dtype
from jittensor.core.tensor import Tensor

_DEFAULT = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
_PROFILES: dict[str | None, dict[str, Any]] = {
    None: {},
    "default": _DEFAULT,
    "short": _DEFAULT | {"precision": 2, "edgeitems": 2},
    "full": {**_DEFAULT, "threshold": math.inf},
}
options = SimpleNamespace(**_DEFAULT, sci_mode=None)
# A summary grows with the rank. Past this many numbers, unlike PyTorch's, it shows one item of each outer dimension.
MAX_SUMMARY = 50_000
_FIRST_ONLY = -1


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    precision: digits after the point. threshold: the most elements that are printed in full. edgeitems: how many are
    shown at each end of a summarised dimension. linewidth: where lines wrap. profile: "default", "short" or "full",
    which the other arguments override. sci_mode: whether to use exponents; None decides for each tensor.
    """
    if profile not in _PROFILES:
        raise ValueError(f"set_printoptions: the profile must be 'default', 'short' or 'full', got {profile!r}")
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    chosen = {name: value for name, value in given.items() if value is not None}
    for name, value in chosen.items():
        if not isinstance(value, int if name in ("precision", "edgeitems") else int | float) or not value >= 0:
            raise ValueError(f"set_printoptions: {name} must be a whole number, 0 or more, got {value!r}")
    vars(options).update(_PROFILES[profile] | chosen, sci_mode=sci_mode)


def format_tensor(tensor: Tensor) -> str:
    """What `repr` gives. Only the elements that are shown are read."""
    if tensor._spec.prefix:
        return importlib.import_module(f"{__name__}.{parts_of(tensor).kind}").format_tensor(tensor)
    return with_notes(type(tensor), tensor, _notes(tensor))


def opening_of(cls: type[Tensor]) -> str:
    return "tensor(" if cls is Tensor or vars(cls).get("_prints_as_tensor") else f"{cls.__name__}("


def with_notes(cls: type[Tensor], tensor: Tensor, notes: Iterator[str]) -> str:
    """The elements of a dense or quantized tensor, and then what they do not show."""
    opening = opening_of(cls)
    indent = len(opening)
    text = opening + ("..." if tensor.is_meta else elements_text(tensor, indent) if tensor.numel() else "[]")
    return closed(text, notes, indent)


def closed(text: str, notes: Iterator[str], indent: int, on_new_line: bool = False) -> str:
    """The text with its notes, wrapped, and its last parenthesis."""
    column = options.linewidth if on_new_line else len(text.rpartition("\n")[2]) + 2
    for note in notes:
        if column + len(note) + 2 > options.linewidth:
            text, column = f"{text},\n{' ' * indent}{note}", indent + len(note)
        else:
            text, column = f"{text}, {note}", column + len(note) + 2
    return text + ")"


def _notes(tensor: Tensor) -> Iterator[str]:
    """What the elements do not show."""
    default = get_default_dtype()
    evident = [default]
    if not tensor.is_cpu:
        yield f"device='{tensor.device}'"
    if tensor.is_meta or (not options.edgeitems if tensor.numel() else tensor.ndim != 1):
        yield f"size={tuple(tensor.shape)}"
    if tensor.numel() and not tensor.is_meta:
        evident += [default.to_complex(), dtypes.int64, dtypes.bool]
    if tensor.dtype not in evident:
        yield f"dtype=torch.{tensor.dtype.name}"
    if tensor.grad_fn is not None:
        yield f"grad_fn=<{tensor.grad_fn.name()}>"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def _shown_ends(tensor: Tensor) -> list[int | None]:
    """For each dimension, how many items are shown at each end: None for all, and `_FIRST_ONLY` for just the first."""
    if tensor.numel() <= options.threshold:
        return [None] * tensor.ndim
    edge, count = options.edgeitems, 1
    most = max(MAX_SUMMARY, options.threshold, (2 * edge) ** 3)
    ends: list[int | None] = []
    for size in reversed(tensor.shape):
        count *= min(size, 2 * edge)
        ends.append(_FIRST_ONLY if count > most and size > 1 else edge if size > 2 * edge else None)
    return ends[::-1]


def elements_text(tensor: Tensor, indent: int) -> str:
    ends = _shown_ends(tensor)
    axes = []
    for dim, (size, end) in enumerate(zip(tensor.shape, ends, strict=True)):
        if end is None:
            axes.append(Axis(dim, size, 1))
        elif end != _FIRST_ONLY:  # which end, and which item there
            axes += [Axis(dim, 2, size - end), Axis(dim, end, 1)]
    values = pick(tensor, axes)
    words, width = _words(values.tolist(), values.dtype)
    remaining = iter(words)

    def block(dim: int) -> str:
        if dim == tensor.ndim:
            return next(remaining)
        end = ends[dim]
        items = [
            block(dim + 1) for _ in range(tensor.shape[dim] if end is None else 1 if end == _FIRST_ONLY else 2 * end)
        ]
        is_row = dim == tensor.ndim - 1
        if end is not None:
            items.insert(1 if end == _FIRST_ONLY else end, " ..." if is_row and end else "...")
        if is_row:
            count = int(max(1, min(len(items), (options.linewidth - indent - dim) / (width + 2))))
            items = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
        line_break = "\n" * max(1, tensor.ndim - 1 - dim) + " " * (indent + dim + 1)
        return "[" + f",{line_break}".join(items) + "]"

    return block(0)


def _words(values: list[Any], dtype: dtypes.dtype) -> tuple[list[str], int]:
    """The numbers in one notation, and the width of the column in which they are aligned."""
    if dtype.is_complex:
        reals, real_width = _float_words([value.real for value in values])
        imags, imag_width = _float_words([value.imag for value in values])
        signed = [word.lstrip() if word.lstrip().startswith("-") else "+" + word.lstrip() for word in imags]
        return [f"{real}{imag}j" for real, imag in zip(reals, signed, strict=True)], real_width + imag_width + 1
    if dtype.is_floating_point:
        return _float_words(values)
    width = max([len(str(value)) for value in values], default=1)
    return [str(value).rjust(width) for value in values], width


def _float_words(values: list[float]) -> tuple[list[str], int]:
    # Zeros, infinities and NaN have no say in the notation or the width.
    ordinary = [value for value in values if value and math.isfinite(value)]
    are_whole, is_scientific = all(value.is_integer() for value in ordinary), bool(options.sci_mode and ordinary)
    if options.sci_mode is None and ordinary:
        least, greatest = min(map(abs, ordinary)), max(map(abs, ordinary))
        is_scientific = greatest / least > 1e3 or greatest > 1e8 or least < 1e-4
    notation = f".{options.precision}e" if is_scientific else "#.0f" if are_whole else f".{options.precision}f"
    width = max([len(format(value, notation)) for value in ordinary], default=1)
    return [format(value, notation).rjust(width) for value in values], width
