"""The older names of a dtype and a device together, such as `LongTensor` and `"torch.cuda.FloatTensor"`."""

from __future__ import annotations

import builtins
from typing import Any

from jittensor.api.construction import from_sizes_or_data
from jittensor.core import devices, dtypes
from jittensor.core.extend import method
from jittensor.core.tensor import Tensor

_STEMS = {
    "bool": "Bool", "uint8": "Byte", "uint16": "UInt16", "uint32": "UInt32", "uint64": "UInt64", "int8": "Char",
    "int16": "Short", "int32": "Int", "int64": "Long", "float16": "Half", "bfloat16": "BFloat16", "float32": "Float",
    "float64": "Double", "complex64": "ComplexFloat", "complex128": "ComplexDouble",
    "qint8": "quantized.QInt8", "quint8": "quantized.QUInt8", "qint32": "quantized.QInt32",
    "complex32": "ComplexHalf", **{each.name: each.name.capitalize() for each in dtypes.FLOAT8},
}  # fmt: skip


def _name(dtype: dtypes.dtype, device_type: str, is_sparse: bool = False) -> str:
    place = ("" if device_type == "cpu" else f"{device_type}.") + "sparse." * is_sparse
    return f"torch.{place}{_STEMS[dtype.name]}Tensor"


class _TensorType(builtins.type):
    """Calling one makes a plain tensor, and any tensor of its dtype on the CPU is an instance of it."""

    dtype: dtypes.dtype

    def __call__(cls, *args: Any) -> Tensor:
        return from_sizes_or_data(args, cls.dtype, devices.CPU)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and value.dtype is cls.dtype and value.is_cpu


def _tensor_type(dtype: dtypes.dtype) -> Any:
    return _TensorType(f"{_STEMS[dtype.name]}Tensor", (), {"dtype": dtype, "__module__": "jittensor"})


BoolTensor = _tensor_type(dtypes.bool)
ByteTensor = _tensor_type(dtypes.uint8)
CharTensor = _tensor_type(dtypes.int8)
ShortTensor = _tensor_type(dtypes.int16)
IntTensor = _tensor_type(dtypes.int32)
LongTensor = _tensor_type(dtypes.int64)
HalfTensor = _tensor_type(dtypes.float16)
BFloat16Tensor = _tensor_type(dtypes.bfloat16)
FloatTensor = _tensor_type(dtypes.float32)
DoubleTensor = _tensor_type(dtypes.float64)


@method
def type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of its type, such as "torch.FloatTensor"; or this tensor as a dtype, tensor type or name of one."""
    if dtype is None:
        return _name(self.dtype, self.device.type, self.is_sparse)
    if isinstance(dtype, dtypes.dtype):
        return self.to(dtype, non_blocking)
    wanted = _name(dtype.dtype, "cpu") if isinstance(dtype, _TensorType) else dtype
    for device_type in ("cpu", "cuda", "meta"):
        for each in dtypes.ORDINARY.values():
            if _name(each, device_type) == wanted:
                return self.to(self.device if self.device.type == device_type else device_type, each, non_blocking)
    raise ValueError(f"type: invalid type {dtype!r}")
