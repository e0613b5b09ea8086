"""Sparse, nested and quantized tensors are composed of dense ones."""

from __future__ import annotations

from typing import Any, ClassVar

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, on_storage


class Parts:
    """What a composed tensor has in place of a storage: its `values`, and a structure that says where they belong.

    The parts are off the tape, and the structure never changes: an operator that changes it makes new parts.
    """

    __slots__ = ("values",)
    kind: ClassVar[str]  # for messages, and the name of the module in `api/printing/`
    values: Tensor

    def with_values(self, spec: Spec, values: Tensor) -> Tensor:
        """A tensor of this structure that holds other values. `spec` is that of the tensor that has these parts."""
        raise NotImplementedError

    def pick(self, gradient: Tensor, owner: Tensor) -> Tensor:
        """From the gradient of `owner`, in any layout, that of `values`. It must be differentiable."""
        raise NotImplementedError

    def has_structure_of(self, other: Parts) -> bool:
        """Whether the two are known to have one structure, without looking at data."""
        raise NotImplementedError

    def for_tape(self, owner: Tensor) -> Tensor:
        """What a derivative keeps of `owner`: a tensor off the tape whose structure stays as it is now."""
        return owner.data

    def without_duplicates(self, gradient: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
        """From the gradient of `values`, the structure and the values of that of `owner`."""
        return owner, gradient

    def restored(self, spec: Spec) -> Tensor:
        """The tensor, once these parts and its spec have been unpickled."""
        return composed(spec, self)

    def __getattr__(self, name: str) -> Any:
        if name in ("address", "bin", "device", "length", "resizable"):
            raise RuntimeError(f"a {self.kind} tensor has no single storage")
        raise AttributeError(name)


def composed(spec: Spec, parts: Parts) -> Tensor:
    """A tensor off the tape. A write to its values counts as one to it."""
    tensor = on_storage(spec, parts)  # type: ignore[arg-type]
    tensor._counter = parts.values._counter
    return tensor


def refuse_quantized(dtype: dtypes.dtype, prefix: str = "") -> None:
    """For what makes dense tensors, which have no scale."""
    if dtype in dtypes.QUANTIZED:
        raise NotImplementedError(f"{prefix}a dense tensor cannot be {dtype.name}; use quantize_per_tensor")


def parts_of(tensor: Tensor) -> Any:
    return tensor._storage
