"""Pickles that PyTorch could have written: they name its functions, and refer to storages by key."""

from __future__ import annotations

import pickle
import sys
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from types import BuiltinFunctionType, FunctionType
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Size, dense_strides
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten
from jittensor.nn.parameter import Parameter
from jittensor.serialization._locations import location_tag
from jittensor.serialization._names import JAGGED_MODULE, STORAGE_NAMES, is_under, pytorchs_module
from jittensor.serialization._rebuilding import FLIPS

_Call = tuple[Any, tuple[Any, ...]]


@dataclass(frozen=True)
class _Global:
    """A name that is written without being imported."""

    module: str
    name: str

    def __call__(self) -> None:
        """A pickler wants the function of a call to be callable."""


_global = cache(_Global)  # one object for each name, so that the pickle's memo has it once


def _rebuild(name: str, *arguments: Any) -> _Call:
    return _global("torch._utils", f"_rebuild_{name}"), arguments


def _no_hooks() -> OrderedDict[int, Any]:
    return OrderedDict()


def _name_for(value: Any) -> _Global | None:
    if isinstance(value, dtypes.dtype | devices.Constant) and not isinstance(value, devices.layout):
        return _global("torch", value.name)
    if isinstance(value, type | FunctionType | BuiltinFunctionType) and is_under("jittensor", value.__module__):
        module = pytorchs_module(value, value.__name__)
        return None if module is None else _global(module, value.__name__)
    return None


def _nested(tensor: Tensor) -> _Call:
    from jittensor.kernels.nested.runs import integers

    parts = parts_of(tensor)
    if tensor.layout is devices.jagged:
        offsets, lengths = aten._nested_get_offsets(tensor), aten._nested_get_lengths(tensor)
        given = {"values": detached(parts.values), "offsets": offsets, "lengths": lengths}
        traits = {"_ragged_idx": parts.axis + 1, "requires_grad": tensor.requires_grad}
        return _global(JAGGED_MODULE, "_rebuild_njt"), (given | traits,)
    components = tensor.detach().unbind()
    flat = aten.cat([each.reshape(-1) for each in components] or [parts.values.new_empty(0)])
    shapes = [each._spec.shape for each in components]
    sizes, strides = (
        integers([number for row in table for number in row]).view(len(shapes), tensor.ndim - 1)
        for table in (shapes, map(dense_strides, shapes))
    )
    offsets = integers(list(accumulate([each.numel() for each in components], initial=0))[:-1])
    return _rebuild("nested_tensor", flat.requires_grad_(tensor.requires_grad), sizes, strides, offsets)


def _sparse(tensor: Tensor) -> _Call:
    if tensor.layout is devices.semi_structured:
        raise NotImplementedError("save: PyTorch's format has no semi-structured tensors; save to_dense() of it")
    parts = parts_of(tensor)
    flag = (parts.is_coalesced,) if tensor.is_sparse else ()
    return _rebuild("sparse_tensor", tensor.layout, (*parts.index_tensors(), parts.values, tensor.shape, *flag))


def _module(module: Any, protocol: int) -> Any:
    """PyTorch expects more tables of hooks, and refers to them weakly, which a plain dict does not allow."""
    reduced = module.__reduce_ex__(protocol)
    if len(reduced) < 3 or not isinstance(reduced[2], dict) or "_forward_hooks" not in reduced[2]:
        return reduced
    state: dict[str, Any] = {"_backward_hooks": {}, "_is_full_backward_hook": None} | reduced[2]
    for name, table in state.items():
        if name.startswith(("_forward_", "_backward_", "_state_dict_", "_load_state_dict_")) and type(table) is dict:
            state[name] = OrderedDict(table)
    return (*reduced[:2], state, *reduced[3:])


class _Translating:
    """Goes before a pickler that is written in Python, since the one in C imports each name that it writes."""

    write: Any
    memoize: Any
    memo: Any
    proto: int

    def __init__(self, file: Any, protocol: int, is_zip: bool) -> None:
        super().__init__(file, protocol)  # type: ignore[call-arg]
        self.no_view = () if is_zip else (None,)
        # By `id`: each storage, its dtype in the file, and its key.
        self.storages: dict[int, tuple[UntypedStorage, dtypes.dtype, str]] = {}

    def save(self, value: Any, save_persistent_id: bool = True) -> None:
        if type(value) not in (int, str, tuple, bool):
            value = _name_for(value) or value
        if type(value) is _Global and id(value) not in self.memo:
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
            self.memoize(value)
        else:
            super().save(value, save_persistent_id)  # type: ignore[misc]

    def _dtype_in_file(self, storage: UntypedStorage, wanted: dtypes.dtype) -> dtypes.dtype:
        """A storage has one: that of its first use."""
        if wanted not in STORAGE_NAMES or storage.length % wanted.itemsize:
            wanted = dtypes.uint8
        return self.storages.setdefault(id(storage), (storage, wanted, str(len(self.storages))))[1]

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, UntypedStorage):
            return None
        if value.device is devices.META:
            raise NotImplementedError("save: a storage on the meta device has no data to save")
        dtype = self._dtype_in_file(value, dtypes.uint8)
        kind, key = _global("torch", STORAGE_NAMES[dtype]), self.storages[id(value)][2]
        return "storage", kind, key, sys.intern(location_tag(value)), value.length // dtype.itemsize, *self.no_view

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            has_own_way = type(value).__reduce_ex__ is not Tensor.__reduce_ex__
            return NotImplemented if has_own_way else self._tensor(value)
        if type(value) is Size:
            return Size, (tuple(value),)
        if isinstance(value, devices.device):
            return devices.device, (value.type,) if value.index is None else (value.type, value.index)
        if isinstance(value, devices.layout):
            return _global("torch.serialization", "_get_layout"), (repr(value),)
        if isinstance(value, tuple) and (name := _name_for(type(value))) and name.module == "torch.return_types":
            return name, (tuple(value), {})
        modules = sys.modules.get("jittensor.nn.modules.module")
        return _module(value, self.proto) if modules and isinstance(value, modules.Module) else NotImplemented

    def _tensor(self, tensor: Tensor) -> _Call:
        has_own_state = type(tensor).__getstate__ is not Tensor.__getstate__
        state = tensor.__getstate__() if has_own_state else Tensor.__reduce_ex__(tensor, self.proto)[1][-1]
        if isinstance(tensor, Parameter):
            arguments = detached(tensor), tensor.requires_grad, _no_hooks()
            return _rebuild("parameter_with_state", *arguments, state) if state else _rebuild("parameter", *arguments)
        function, given = self._plain(tensor)
        if type(tensor) is Tensor and not state:
            return function, given
        return _global("torch._tensor", "_rebuild_from_type_v2"), (function, type(tensor), given, state)

    def _plain(self, tensor: Tensor) -> _Call:
        spec = tensor._spec
        if spec.prefix and not tensor.is_quantized:
            return _nested(tensor) if tensor.is_nested else _sparse(tensor)
        if tensor.is_meta and not spec.prefix:
            return _rebuild("meta_tensor_no_storage", spec.dtype, spec.shape, spec.strides, tensor.requires_grad)
        values = parts_of(tensor).values if spec.prefix else tensor
        is_typed = self._dtype_in_file(values._storage, spec.dtype) is spec.dtype
        view = values._storage, values.storage_offset(), spec.shape, spec.strides
        tape = tensor.requires_grad, _no_hooks()
        if spec.prefix:
            if not is_typed:
                raise RuntimeError("save: a quantized tensor shares its storage with a tensor of another dtype")
            parts = parts_of(tensor)
            scheme = _global("torch", "per_tensor_affine" if parts.axis is None else "per_channel_affine")
            axis = () if parts.axis is None else (parts.axis,)
            scale = parts.scale if axis else float(parts.scale)
            return _rebuild("qtensor", *view, (scheme, scale, parts.zero_point, *axis), *tape)
        flips = [{name: True for name, bit in FLIPS.items() if spec.flips & bit}] if spec.flips else []
        if is_typed:
            return _rebuild("tensor_v2", *view, *tape, *flips)
        return _rebuild("tensor_v3", *view, *tape, spec.dtype, *flips)


@cache
def pickler_class(pickle_module: Any) -> Any:
    base = pickle._Pickler if pickle_module is pickle else pickle_module.Pickler
    if not issubclass(base, pickle._Pickler):
        raise NotImplementedError("save: pickle_module must be pickle, or have a Pickler in Python, as dill does")
    return type("Pickler", (_Translating, base), {})
