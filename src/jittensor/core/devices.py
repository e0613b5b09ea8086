"""Where a tensor's elements are, and how they are arranged."""

from __future__ import annotations

import functools
import importlib
from typing import Any, ClassVar

# All that PyTorch can name, so that scripts may make and compare devices on which nothing runs here.
DEVICE_TYPES = (
    "cpu", "cuda", "meta", "mps", "xpu", "xla", "hpu", "ipu", "mtia", "maia", "hip", "ve", "lazy", "vulkan",
    "privateuseone",
)  # fmt: skip
MAX_DEVICE_INDEX = 127
_DEFAULT_DEVICE = "jittensor.api.default_device"  # it needs the dispatcher, which lies above


class device:
    """A device type and an optional index: `device("cpu")`, `device("cuda:1")` or `device("cuda", 1)`."""

    __slots__ = ("index", "type")
    _instances: ClassVar[dict[tuple[str, int | None], device]] = {}
    type: str
    index: int | None

    def __new__(cls, type: str | int | device, index: int | None = None) -> device:
        if isinstance(type, device) and index is None:
            return type
        if isinstance(type, int) and index is None:
            return cls("cuda", type)
        if not isinstance(type, str) or not isinstance(index, int | None):
            raise TypeError(f"device: expected a string such as 'cpu' and an optional index, got {type!r}, {index!r}")
        name, colon, digits = type.partition(":")
        if name not in DEVICE_TYPES:
            raise RuntimeError(f"device: unknown device type in {type!r}; expected one of {', '.join(DEVICE_TYPES)}")
        if colon:
            if index is not None or not (digits.isascii() and digits.isdigit() and len(digits) < 4):
                raise RuntimeError(f"device: invalid device string {type!r}")
            index = int(digits)
        if index is not None and not 0 <= index <= MAX_DEVICE_INDEX:
            raise RuntimeError(f"device: the index must be from 0 to {MAX_DEVICE_INDEX}, got {index}")
        self = object.__new__(cls)
        object.__setattr__(self, "type", name)
        object.__setattr__(self, "index", index)
        return cls._instances.setdefault((name, index), self)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a device cannot be changed")

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}" + (")" if self.index is None else f", index={self.index})")

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (self.type, self.index)

    def __enter__(self) -> device:
        """In a `with` block it is this thread's default device."""
        importlib.import_module(_DEFAULT_DEVICE).enter(self)
        return self

    def __exit__(self, *exception: object) -> None:
        importlib.import_module(_DEFAULT_DEVICE).leave()


class Constant:
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


class layout(Constant):
    """How a tensor's elements are stored."""

    __slots__ = ()


class memory_format(Constant):
    """The order of a dense tensor's dimensions in memory."""

    __slots__ = ()


CPU = device("cpu")
META = device("meta")
_UNINDEXED = {"cpu": CPU, "meta": META}

strided = layout("strided")
sparse_coo = layout("sparse_coo")
sparse_csr = layout("sparse_csr")
sparse_csc = layout("sparse_csc")
sparse_bsr = layout("sparse_bsr")
sparse_bsc = layout("sparse_bsc")
jagged = layout("jagged")
semi_structured = layout("semi_structured")
# How the dispatch keys of a layout's tensors begin.
KEY_PREFIXES = {
    sparse_coo: "Sparse",
    **dict.fromkeys((sparse_csr, sparse_csc, sparse_bsr, sparse_bsc), "SparseCsr"),
    jagged: "NestedTensor",
    semi_structured: "SemiStructured",
}

contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")


def placement(requested: device | None, default: device = CPU) -> device:
    """The device that a tensor made on `requested` reports: `cpu:0` is `cpu`, and `cuda` is the current one."""
    if requested is None:
        return default
    return _UNINDEXED.get(requested.type) or backend(requested.type).resolve(requested)


@functools.cache
def backend(type: str) -> Any:
    """The module with `resolve`, `bin_for` and `transfer` for an accelerator. It is imported when first needed."""
    if type != "cuda":
        raise RuntimeError(f"the device {type} is not supported: tensors can be on cpu, cuda or meta")
    return importlib.import_module("jittensor.runtime.cuda.memory")
