"""Sparse tensors as text."""

from __future__ import annotations

from collections.abc import Iterator

from jittensor.api.printing import closed, elements_text, opening_of
from jittensor.core import dtypes
from jittensor.core.parts import parts_of
from jittensor.core.state import get_default_dtype
from jittensor.core.tensor import Tensor
from jittensor.kernels.sparse.structure import index_names


def _field(name: str, part: Tensor, indent: int) -> str:
    opening = f"{name}=tensor("
    if part.numel() and not part.is_meta:
        return f"{opening}{elements_text(part, indent + len(opening))})"
    return f"{opening}{'...' if part.is_meta else '[]'}, size={tuple(part.shape)})"


def _notes(tensor: Tensor) -> Iterator[str]:
    default = get_default_dtype()
    if not tensor.is_cpu:
        yield f"device='{tensor.device}'"
    yield f"size={tuple(tensor.shape)}"
    if not tensor.is_meta:
        yield f"nnz={parts_of(tensor).nnz}"
    if tensor.dtype not in (default, default.to_complex(), dtypes.int64, dtypes.bool):
        yield f"dtype=torch.{tensor.dtype.name}"
    yield f"layout=torch.{tensor.layout.name}"
    if tensor.grad_fn is not None:
        yield f"grad_fn=<{tensor.grad_fn.name()}>"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def format_tensor(tensor: Tensor) -> str:
    opening, parts = opening_of(type(tensor)), parts_of(tensor)
    indent, names = len(opening), ("indices",) if tensor.is_sparse else index_names(tensor.layout)
    fields = zip((*names, "values"), (*parts.index_tensors(), parts.values), strict=True)
    line_break = ",\n" + " " * indent
    text = opening + line_break.join([_field(name, part, indent) for name, part in fields])
    return closed(text, _notes(tensor), indent, on_new_line=tensor.is_sparse)
