"""Tensor methods for devices, streams and other libraries. What they need is imported at their first use."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices
from jittensor.core.extend import add_member, attribute, method
from jittensor.core.tensor import Tensor


@attribute
def is_xpu(self: Tensor) -> bool:
    """Always False: no tensor here is on such a device, or in such a layout."""
    return False


for _name in ("is_ipu", "is_maia", "is_mkldnn", "is_mtia", "is_vulkan", "is_xla"):
    add_member(_name, property(is_xpu))


@method
def is_inference(self: Tensor) -> bool:
    """Always False: `inference_mode` makes ordinary tensors."""
    return False


@method
def record_stream(self: Tensor, s: Any) -> None:
    """Note that a stream uses this tensor, so that its memory is not reused before that stream has caught up."""
    if not self.is_cuda:
        raise NotImplementedError(f"record_stream: the tensor must be on a CUDA device, not {self.device}")
    memory, stream = devices.backend("cuda"), getattr(s, "_stream", None)
    if not isinstance(stream, memory.Stream):
        raise TypeError(f"record_stream: expected a jittensor.cuda.Stream, got {type(s).__name__}")
    memory.record_stream(self._storage, stream)


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = -1,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule. The consumer's `stream` waits for the current one: None is the default stream, and -1 none."""
    from jittensor.api.dlpack import export

    return export(self, stream, max_version, dl_device, copy)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    from jittensor.api.dlpack import device_pair

    return device_pair(self.device)


@attribute
def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
    if not self.is_cuda:
        raise AttributeError(f"a tensor on {self.device} has no __cuda_array_interface__")
    from jittensor.api.cuda_arrays import describe

    return describe(self)
