"""The older names of a dtype and a device together, such as `LongTensor` and `"torch.cuda.FloatTensor"`."""

from __future__ import annotations

import builtins
from typing import Any

from jittensor.api.construction import DeviceLike, from_sizes_or_data
from jittensor.api.default_device import set_default_device
from jittensor.api.sparse import sparse_coo_tensor
from jittensor.core import devices, dtypes, state
from jittensor.core.extend import method
from jittensor.core.tensor import Tensor

_STEMS = {
    "bool": "Bool", "uint8": "Byte", "uint16": "UInt16", "uint32": "UInt32", "uint64": "UInt64", "int8": "Char",
    "int16": "Short", "int32": "Int", "int64": "Long", "float16": "Half", "bfloat16": "BFloat16", "float32": "Float",
    "float64": "Double", "complex64": "ComplexFloat", "complex128": "ComplexDouble",
    "qint8": "quantized.QInt8", "quint8": "quantized.QUInt8", "qint32": "quantized.QInt32",
    "complex32": "ComplexHalf", **{each.name: each.name.capitalize() for each in dtypes.FLOAT8},
}  # fmt: skip
_WITH_CLASSES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")


def _name(dtype: dtypes.dtype, device_type: str, is_sparse: bool = False) -> str:
    place = ("" if device_type == "cpu" else f"{device_type}.") + "sparse." * is_sparse
    return f"torch.{place}{_STEMS[dtype.name]}Tensor"


class _TensorType(builtins.type):
    """Calling one makes a plain tensor, and any tensor of its dtype, device and layout is an instance of it."""

    dtype: dtypes.dtype
    is_cuda: bool
    is_sparse: bool
    _type_name: str

    def __call__(cls, *args: Any, device: DeviceLike = None) -> Tensor:
        own = "cuda" if cls.is_cuda else "cpu"
        place = devices.device(own if device is None else device)
        if place.type != own:
            raise RuntimeError(f"{cls._type_name}: expected a {own} device, got {place}")
        if not cls.is_sparse:
            return from_sizes_or_data(args, cls.dtype, place)
        if args and isinstance(args[0], Tensor):  # as in PyTorch, the values keep their dtype
            return sparse_coo_tensor(*args, device=place)
        size = args[0] if len(args) == 1 and isinstance(args[0], tuple | list) else args or (0,)
        return sparse_coo_tensor(size=size, dtype=cls.dtype, device=place)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and value.type() == cls._type_name

    def __repr__(cls) -> str:
        return f"<class {cls._type_name!r}>"


def tensor_types(device_type: str = "cpu", is_sparse: bool = False) -> dict[str, Any]:
    """`FloatTensor` and the others, for one namespace."""
    types = {}
    for dtype in map(dtypes.BY_NAME.__getitem__, _WITH_CLASSES):
        full = _name(dtype, device_type, is_sparse)
        module, _, name = full.replace("torch", "jittensor").rpartition(".")
        members = {"dtype": dtype, "is_cuda": device_type == "cuda", "is_sparse": is_sparse, "_type_name": full}
        layout = devices.sparse_coo if is_sparse else devices.strided
        if not (is_sparse and dtype is dtypes.bool):  # which PyTorch lacks
            types[name] = _TensorType(name, (), members | {"layout": layout, "__module__": module})
    return types


(
    BoolTensor, ByteTensor, CharTensor, ShortTensor, IntTensor, LongTensor, HalfTensor, BFloat16Tensor, FloatTensor,
    DoubleTensor,
) = tensor_types().values()  # fmt: skip


def _meaning(given: Any, is_sparse: bool = False) -> tuple[str, dtypes.dtype] | None:
    """The device type and dtype of a tensor type, or of the name of one."""
    wanted = given._type_name if isinstance(given, _TensorType) else given
    pairs = [(device_type, each) for device_type in ("cpu", "cuda", "meta") for each in dtypes.ORDINARY.values()]
    return next(
        (pair for pair in pairs if wanted in (_name(pair[1], pair[0]), _name(pair[1], pair[0], is_sparse))), None
    )


@method
def type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of its type, such as "torch.FloatTensor"; or this tensor as a dtype, tensor type or name of one."""
    if dtype is None:
        return _name(self.dtype, self.device.type, self.is_sparse)
    if isinstance(dtype, dtypes.dtype):
        return self.to(dtype, non_blocking)
    default = (state.constructor_device.type, state.get_default_dtype())
    if not (found := default if dtype is Tensor else _meaning(dtype, self.is_sparse)):
        raise ValueError(f"type: invalid type {dtype!r}")
    return self.to(self.device if self.device.type == found[0] else found[0], found[1], non_blocking)


def set_default_tensor_type(t: Any, /) -> None:
    """Set the default dtype and device together, from a tensor type or the name of one."""
    if not (found := _meaning(t)) or not found[1].is_floating_point:
        raise TypeError(f"set_default_tensor_type: expected a floating type such as FloatTensor, got {t!r}")
    device = devices.device(found[0])
    devices.placement(device)  # raises if there is no such device
    state.set_default_dtype(found[1])
    if device is not state.constructor_device:
        state.constructor_device = device
        set_default_device(device)


def typename(obj: Any, /) -> str:
    """The type of a tensor, such as "torch.FloatTensor"; or the dotted name of any other object's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else obj.__class__
    root, dot, rest = (getattr(named, "__module__", None) or "builtins").partition(".")
    module = "" if root == "builtins" else f"{'torch' if root == 'jittensor' else root}{dot}{rest}."
    return module + named.__qualname__
