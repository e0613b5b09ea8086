from __future__ import annotations

from jittensor.api.printing import options
from jittensor.core.devices import jagged
from jittensor.core.tensor import Tensor
from jittensor.kernels.nested.parts import take


def format_tensor(tensor: Tensor) -> str:
    tape = ", requires_grad=True" if tensor.requires_grad else ""
    if tensor.grad_fn is not None:
        tape = f", grad_fn=<{tensor.grad_fn.name()}>"
    if tensor.layout is jagged:
        opening = f"NestedTensor(size={tuple(tensor.shape)}, offsets={tensor.offsets()}"
        return f"{opening}{tape}, contiguous={tensor.is_contiguous()})"
    parts, count, edge = take(tensor.detach()), tensor.size(0), options.edgeitems
    is_cut = count > max(options.threshold, 2 * edge)
    shown = [*range(edge), *range(count - edge, count)] if is_cut else range(count)
    texts = [repr(parts.component(index).detach().requires_grad_(tensor.requires_grad)) for index in shown]
    texts[edge:edge] = ["..."] * is_cut
    body = ",\n".join(["  " + text.replace("\n", "\n  ") for text in texts])
    return f"nested_tensor([\n{body}\n]{tape})"
