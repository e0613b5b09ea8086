"""A tensor as a notebook shows it: what it is, a picture, and its text."""

from __future__ import annotations

import html
from collections.abc import Iterator

from jittensor.api.printing import figures, format_tensor
from jittensor.api.printing.markup import MONOSPACE, card, heading, remark
from jittensor.core import devices
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor
from jittensor.kernels.nested.parts import take

MAX_TEXT = 20_000


def tensor_html(tensor: Tensor) -> str | None:
    """None for a subclass that has a `__repr__` of its own, which is then shown instead."""
    author = next(cls for cls in type(tensor).__mro__ if "__repr__" in vars(cls))
    if author not in Tensor.__mro__ and not vars(author).get("_prints_as_tensor"):
        return None
    has_picture = tensor.ndim and tensor.numel() and not tensor.is_meta
    picture = _picture(tensor.detach()) if has_picture else ""
    return card(heading(type(tensor).__name__, *_facts(tensor)), picture, _text(tensor))


def _facts(tensor: Tensor) -> Iterator[object]:
    spec = tensor._spec
    yield list(spec.shape)
    yield spec.dtype.name
    yield spec.device
    if tensor.is_nested:
        yield "nested"
    if spec.layout is not devices.strided:
        yield spec.layout.name
    if spec.prefix and parts_of(tensor).kind == "sparse" and not tensor.is_meta:
        yield f"{parts_of(tensor).nnz:,} stored"
    if tensor.is_quantized:
        yield parts_of(tensor).scheme.name
    if tensor.grad_fn is not None:
        yield f"grad_fn {tensor.grad_fn.name()}"
    else:
        yield "requires grad" if tensor.requires_grad else "needs no grad"
    if tensor._grad is not None:
        yield "has .grad"


def _picture(tensor: Tensor) -> str:
    if tensor.is_quantized or not tensor._spec.prefix:
        return figures.dense(tensor)
    if tensor.is_nested:
        return figures.components(_first_components(tensor), tensor.size(0))
    parts = parts_of(tensor)
    if parts.kind == "sparse":
        return figures.pattern(tensor) if parts.values.numel() else ""
    if tensor.numel() <= figures.MAX_READ:
        return figures.dense(tensor.to_dense())
    return remark("The picture shows the stored half of the elements.") + figures.dense(parts.values, "stored values")


def _first_components(tensor: Tensor) -> list[Tensor]:
    return list(map(take(tensor.detach()).component, range(min(tensor.size(0), figures.MAX_PANELS))))


def _text(tensor: Tensor) -> str:
    text = format_tensor(tensor)
    if tensor.layout is devices.jagged and not tensor.is_meta:  # whose own text has no values
        text += "".join([f"\n[{index}] {each!r}" for index, each in enumerate(_first_components(tensor))])
    if len(text) > MAX_TEXT:
        text = text[:MAX_TEXT].rpartition("\n")[0] + "\n... print() shows the rest"
    style = f"{MONOSPACE};font-size:12px;line-height:1.3;margin:4px 0 0 0;padding:0;white-space:pre;max-height:260px"
    return f'<pre style="{style};overflow:auto;background-color:transparent;color:inherit">{html.escape(text)}</pre>'
