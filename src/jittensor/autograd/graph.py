"""The tape's nodes, and hooks on the tensors that they save."""

from __future__ import annotations

from jittensor.autograd.nodes import Node
from jittensor.autograd.packing import saved_tensors_hooks
from jittensor.core.devices import device
from jittensor.core.tensor import Tensor

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


class save_on_cpu(saved_tensors_hooks):
    """Keep saved tensors in the host's memory until the backward pass needs them."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> tuple[Tensor, device]:
            should_pin = pin_memory and tensor.is_cuda and not tensor._spec.prefix
            return tensor.cpu().pin_memory() if should_pin else tensor.cpu(), tensor.device

        super().__init__(pack, lambda packed: packed[0].to(packed[1], non_blocking=pin_memory))
