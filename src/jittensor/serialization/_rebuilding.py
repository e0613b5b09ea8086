"""What the calls in PyTorch's pickles mean here. Every argument comes from a file, so each is checked."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from jittensor.core import devices, dtypes
from jittensor.core.parts import refuse_quantized
from jittensor.core.shapes import Size
from jittensor.core.spec import CONJUGATE, NEGATIVE, Spec
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, check_in_storage, detached, on_storage
from jittensor.dispatch import aten
from jittensor.kernels.quantized import parts as quantized
from jittensor.nn.parameter import Parameter
from jittensor.serialization._files import DamagedFileError
from jittensor.serialization._guard import WHILE_PLACING, Ignored, set_attributes
from jittensor.serialization._locations import placed
from jittensor.serialization._names import JAGGED_MODULE, STORAGE_DTYPES

FLIPS = {"conj": CONJUGATE, "neg": NEGATIVE}
# Indices and components are copied, and a file could make them of any size by repeating elements.
COPIES_PER_BYTE, FREE_COPY_BYTES = 100, 64 << 20


def _constants(module: Any, kind: Any) -> dict[str, Any]:
    return {repr(each): each for each in vars(module).values() if isinstance(each, kind)}


_LAYOUTS = _constants(devices, devices.layout)
_CONSTANTS = _constants(devices, devices.memory_format) | _constants(quantized, quantized.qscheme)
_CONSTANTS |= {f"torch.{name}": dtype for name, dtype in (dtypes.BY_NAME | dtypes.ALIASES).items()}


class StorageType(NamedTuple):
    dtype: dtypes.dtype


def _expect(value: Any, kind: Any, what: str) -> Any:
    if not isinstance(value, kind):
        raise DamagedFileError(f"{what} cannot be a {type(value).__name__}")
    return value


def _integers(values: Any, what: str) -> tuple[int, ...]:
    if not all(type(each) is int and each.bit_length() <= 64 for each in _expect(values, tuple | list, what)):
        raise DamagedFileError(f"{what} must be made of integers of at most 64 bits")
    return tuple(values)


def _dense(value: Any, what: str) -> Tensor:
    if _expect(value, Tensor, what)._spec.prefix:
        raise DamagedFileError(f"{what} must be dense")
    return detached(value)


def _spec(dtype: Any, device: devices.device, size: Any, stride: Any) -> Spec:
    refuse_quantized(_expect(dtype, dtypes.dtype, "a dtype"))
    return Spec.of(_integers(size, "a shape"), dtype, device, _integers(stride, "strides"))


def _view(storage: Any, dtype: Any, offset: Any, size: Any, stride: Any, metadata: Any = None) -> Tensor:
    spec = _spec(dtype, _expect(storage, UntypedStorage, "a storage").device, size, stride)
    for name, is_set in _expect(metadata or {}, dict, "a tensor's metadata").items():
        if name not in FLIPS:
            raise DamagedFileError("a tensor has unknown metadata")
        spec = spec.flipped(FLIPS[name] if is_set is True else 0)
    if spec.flips & CONJUGATE and not dtype.is_complex:
        raise DamagedFileError(f"a tensor of {dtype.name} cannot be conjugated")
    start = _expect(offset, int, "an offset") * dtype.itemsize
    check_in_storage(spec, start, storage)
    return on_storage(spec, storage, start)


def _marked(tensor: Tensor, requires_grad: Any) -> Tensor:
    return tensor.requires_grad_() if _expect(requires_grad, int, "requires_grad") else tensor


def _tensor_v3(
    storage: Any, offset: Any, size: Any, stride: Any, requires_grad: Any, hooks: Any, dtype: Any, metadata: Any = None
) -> Tensor:
    return _marked(_view(storage, dtype, offset, size, stride, metadata), requires_grad)


def _meta(dtype: Any, size: Any, stride: Any, requires_grad: Any) -> Tensor:
    spec = _spec(dtype, devices.META, size, stride)
    return _marked(on_storage(spec, UntypedStorage(spec.extent * dtype.itemsize, device=devices.META)), requires_grad)


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    if getattr(type(tensor), "__setstate__", None) is not getattr(Tensor, "__setstate__", None):
        tensor.__setstate__(state)  # type: ignore[attr-defined]
    elif state is not None:
        set_attributes(tensor, _expect(state, dict, "a tensor's attributes"))
    return tensor


def _parameter(data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
    return _with_state(_marked(Parameter(_expect(data, Tensor, "a parameter"), False), requires_grad), state)


def _layout(name: Any) -> devices.layout:
    return _LAYOUTS[_expect(name, str, "a layout")]


class Rebuilder:
    """The storages of one file, and `known`: by PyTorch's names, all that any pickle may use."""

    def __init__(self, container: Any, map_location: Any) -> None:
        self.container, self.map_location = container, map_location
        self.storages: dict[tuple[str, dtypes.dtype | None], UntypedStorage] = {}
        # Our storages have no dtype, and most of the calls that take one expect it to.
        self.dtype_of: dict[int, dtypes.dtype] = {}
        self.copy_bytes_left = FREE_COPY_BYTES

    def known(self) -> dict[str, Any]:
        functions: dict[str, Any] = {
            "tensor": self.tensor, "tensor_v2": self.tensor, "tensor_v3": _tensor_v3, "qtensor": self.quantized,
            "parameter": _parameter, "parameter_with_state": _parameter, "meta_tensor_no_storage": _meta,
            "sparse_tensor": self.sparse, "nested_tensor": self.nested,
            "device_tensor_from_cpu_tensor": self.from_cpu,
        }  # fmt: skip
        table = {f"torch._utils._rebuild_{name}": function for name, function in functions.items()}
        table[f"{JAGGED_MODULE}._rebuild_njt"] = self.jagged
        table["torch._tensor._rebuild_from_type_v2"] = partial(_of_type, tuple(table.values()))
        for name, dtype in STORAGE_DTYPES.items():
            table |= dict.fromkeys([f"torch.{at}{name}" for at in ("", "cuda.", "storage.")], StorageType(dtype))
        return table | _CONSTANTS | {
            "torch.Size": Size, "torch.device": devices.device, "torch.Tensor": Tensor,
            "torch.nn.parameter.Parameter": Parameter, "torch.serialization._get_layout": _layout,
            f"{JAGGED_MODULE}.NestedTensor": Ignored, "torch._dynamo.decorators._DimRange": Ignored,
        }  # fmt: skip

    def persistent_load(self, saved: Any) -> Any:
        if _expect(saved, tuple, "a reference")[0] == "module":  # the older format keeps a class's source beside it
            return saved[1]
        tag, kind, key, location, count, *view = saved
        if tag != "storage" or view not in ([], [None]):
            raise DamagedFileError("it refers to something other than a whole storage")
        dtype = _expect(kind, StorageType, "a storage's type").dtype
        length = self.container.length(_expect(key, str, "a storage's key"))
        if length != _expect(count, int, "a storage's size") * dtype.itemsize:
            raise DamagedFileError(f"the storage {key} has {length:,} bytes, and not {count:,} of {dtype.name}")
        identity = key, None if length else dtype  # only an empty storage may be saved as several dtypes
        if identity not in self.storages:
            read, location = partial(self.container.storage, key), _expect(location, str, "a device")
            try:
                self.storages[identity] = placed(read, length, location, self.map_location)
            except Exception as error:
                if not isinstance(error, DamagedFileError):
                    error.add_note(WHILE_PLACING)
                raise
            self.copy_bytes_left += COPIES_PER_BYTE * length
        storage = self.storages[identity]
        if self.dtype_of.setdefault(id(storage), dtype) is not dtype:
            raise DamagedFileError(f"the storage {key} has two dtypes")
        return storage

    def _dtype(self, storage: Any) -> dtypes.dtype:
        return self.dtype_of[id(_expect(storage, UntypedStorage, "a storage"))]

    def tensor(
        self, storage: Any, offset: Any, size: Any, stride: Any, requires_grad: Any = False, *hooks_and_metadata: Any
    ) -> Tensor:
        view = _view(storage, self._dtype(storage), offset, size, stride, *hooks_and_metadata[1:])
        return _marked(view, requires_grad)

    def quantized(self, storage: Any, offset: Any, size: Any, stride: Any, parameters: Any, *unused: Any) -> Tensor:
        from jittensor.kernels.quantized.composite import _per_channel, _per_tensor

        values = _view(storage, quantized.integer_type(self._dtype(storage)), offset, size, stride)
        scheme, scale, zero_point, *axis = _expect(parameters, tuple, "a quantizer")
        if scheme is quantized.per_tensor_affine:
            return _per_tensor(values, _expect(scale, float, "a scale"), _expect(zero_point, int, "a zero point"))
        vectors = [self._copyable(each, "scales and zero points") for each in (scale, zero_point)]
        return _per_channel(values, vectors[0], vectors[1], _expect(axis[0], int, "an axis"))

    def _copyable(self, value: Any, what: str) -> Tensor:
        tensor = _dense(value, what)
        self.copy_bytes_left -= tensor.nbytes
        if self.copy_bytes_left < 0:
            raise DamagedFileError(f"{what} have far more elements than the file holds")
        return tensor

    def sparse(self, layout: Any, data: Any) -> Tensor:
        count = 1 if _expect(layout, devices.layout, "a layout") is devices.sparse_coo else 2
        indices = [self._copyable(each, "sparse indices") for each in _expect(data, tuple, "a sparse tensor")[:count]]
        values, size = _dense(data[count], "sparse values"), _integers(data[count + 1], "a shape")
        if layout is devices.sparse_coo:
            return aten.sparse_coo_tensor(*indices, values, size, is_coalesced=data[3] if len(data) > 3 else None)
        return aten.sparse_compressed_tensor(*indices, values, size, layout=layout)

    def nested(self, buffer: Any, sizes: Any, strides: Any, offsets: Any) -> Tensor:
        from jittensor.kernels.nested.parts import strided_from

        flat, tables = (
            _dense(buffer, "nested values"),
            [_dense(each, "nested sizes") for each in (offsets, sizes, strides)],
        )
        components = []
        if offsets.numel():
            if [(each.ndim, len(each), each.is_contiguous()) for each in tables] != [
                (n, len(offsets), True) for n in (1, 2, 2)
            ]:
                raise DamagedFileError("the sizes, strides and offsets of a nested tensor do not match")
            rows = zip(*[self._copyable(each, "nested sizes").tolist() for each in tables], strict=True)
            components = [self._copyable(_view(flat._storage, flat.dtype, *row), "nested values") for row in rows]
        nested = strided_from(components) if components else strided_from(()).to(flat.device, flat.dtype)
        return _marked(nested.detach(), buffer.requires_grad)

    def jagged(self, given: Any) -> Tensor:
        from jittensor.kernels.nested.access import from_jagged

        values = _dense(_expect(given, dict, "a jagged tensor")["values"], "jagged values")
        offsets = self._copyable(given["offsets"], "jagged offsets")
        lengths = None if given.get("lengths") is None else self._copyable(given["lengths"], "jagged lengths")
        nested = from_jagged(values, offsets, lengths, _expect(given["_ragged_idx"], int, "a dimension"), (None, None))
        return _marked(nested.detach(), given.get("requires_grad", False))

    def from_cpu(self, data: Any, dtype: Any, location: Any, requires_grad: Any) -> Tensor:
        """How PyTorch saves from a device that has no storages, such as XLA."""
        tensor = self._copyable(data, "the values")
        storage, location = tensor._storage, _expect(location, str, "a device")
        device = placed(lambda: storage, storage.length, location, self.map_location).device
        return _marked(tensor.to(device, _expect(dtype, dtypes.dtype, "a dtype")), requires_grad)


def _of_type(functions: tuple[Any, ...], function: Any, cls: Any, arguments: Any, state: Any) -> Tensor:
    """A tensor that has attributes, or is of a subclass."""
    if not any(function is each for each in functions):
        raise DamagedFileError("a tensor is made by an unknown function")
    tensor = function(*_expect(arguments, tuple, "arguments"))
    if cls is Ignored:  # PyTorch's class of jagged tensors, whose attributes repeat the arguments
        return tensor
    if not issubclass(cls, Tensor):
        raise DamagedFileError(f"{cls.__name__} is not a class of tensors")
    return _with_state(tensor if cls is Tensor else _marked(detached(tensor, cls), tensor.requires_grad), state)
