from __future__ import annotations

from jittensor.core.devices import jagged
from jittensor.core.tensor import Tensor


def format_tensor(tensor: Tensor) -> str:
    tape = ", requires_grad=True" if tensor.requires_grad else ""
    if tensor.grad_fn is not None:
        tape = f", grad_fn=<{tensor.grad_fn.name()}>"
    if tensor.layout is jagged:
        opening = f"NestedTensor(size={tuple(tensor.shape)}, offsets={tensor.offsets()}"
        return f"{opening}{tape}, contiguous={tensor.is_contiguous()})"
    texts = [repr(each.requires_grad_(tensor.requires_grad)) for each in tensor.detach().unbind()]
    body = ",\n".join(["  " + text.replace("\n", "\n  ") for text in texts])
    return f"nested_tensor([\n{body}\n]{tape})"
