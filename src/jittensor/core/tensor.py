"""The tensor: a spec, a place in a storage, and a place on the tape."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar, overload

from jittensor.core import devices, dtypes
from jittensor.core.methods import TensorMethods
from jittensor.core.shapes import Size, wrap_dim
from jittensor.core.spec import Spec
from jittensor.core.storage import UntypedStorage, VersionCounter, unshare

_new = object.__new__


class Tensor(TensorMethods):
    """A multi-dimensional array: a strided view of a storage."""

    __slots__ = (
        "__dict__", "__weakref__", "_base", "_base_node", "_counter", "_node", "_offset", "_spec", "_storage",
    )  # fmt: skip
    _spec: Spec
    _storage: UntypedStorage
    _offset: int  # in bytes
    _counter: VersionCounter
    _node: Any  # where its gradient goes; None if it needs none
    _base: Tensor | None  # the tensor that this one views, never itself a view
    _base_node: Any  # in a view, the base's node when `_node` was set: if that changes, `_node` is stale
    _grad: Tensor | None = None
    _level: Any = None  # the transform for which it stands in for another tensor; see `autograd/wrappers.py`
    _is_batched = False  # whether it stands for each sample of a `vmap`, and so has no one value

    if TYPE_CHECKING:

        @property
        def shape(self) -> Size: ...
        @property
        def ndim(self) -> int: ...
        @property
        def dtype(self) -> dtypes.dtype: ...
        @property
        def device(self) -> devices.device: ...
        @property
        def layout(self) -> devices.layout: ...
    else:
        shape = property(attrgetter("_spec.size"), doc="The size of each dimension.")
        ndim = property(attrgetter("_spec.ndim"), doc="The number of dimensions.")
        dtype = property(attrgetter("_spec.dtype"), doc="The type of the elements.")
        device = property(attrgetter("_spec.device"), doc="Where the elements are.")
        layout = property(attrgetter("_spec.layout"), doc="How the elements are stored.")

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of one dimension."""
        return self._spec.size if dim is None else _along("size", self._spec.shape, dim)

    def stride(self, dim: int | None = None) -> Any:
        """How many elements of storage lie between neighbours in each dimension, or in one."""
        return self._spec.strides if dim is None else _along("stride", self._spec.strides, dim)

    def dim(self) -> int:
        """The number of dimensions."""
        return self._spec.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._spec.numel

    ndimension = dim
    nelement = numel

    def element_size(self) -> int:
        """The bytes in one element."""
        return self._spec.dtype.itemsize

    itemsize = property(element_size)

    @property
    def nbytes(self) -> int:
        return self._spec.numel * self._spec.dtype.itemsize

    def storage_offset(self) -> int:
        """How many elements of the storage precede the first element."""
        return self._offset // self._spec.dtype.itemsize

    def untyped_storage(self) -> UntypedStorage:
        if self._spec.layout is not devices.strided:
            raise NotImplementedError(f"untyped_storage: a {self._spec.layout.name} tensor has no single storage")
        return self._storage

    def data_ptr(self) -> int:
        """The address of the first element."""
        unshare(self._storage)
        return self._storage.address + self._offset if self._spec.numel else 0

    def is_contiguous(self, memory_format: devices.memory_format = devices.contiguous_format) -> bool:
        return self._spec.is_in_format(memory_format)

    def is_floating_point(self) -> bool:
        return self._spec.dtype.is_floating_point

    def is_complex(self) -> bool:
        return self._spec.dtype.is_complex

    def is_signed(self) -> bool:
        return self._spec.dtype.is_signed

    @property
    def is_cpu(self) -> bool:
        return self._spec.device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        return self._spec.device.type == "cuda"

    @property
    def is_meta(self) -> bool:
        return self._spec.device.type == "meta"

    @property
    def is_mps(self) -> bool:
        return self._spec.device.type == "mps"

    @property
    def is_nested(self) -> bool:
        return self._spec.prefix == "NestedTensor"

    @property
    def is_quantized(self) -> bool:
        return self._spec.dtype in dtypes.QUANTIZED

    @property
    def is_sparse(self) -> bool:
        return self._spec.layout is devices.sparse_coo

    @property
    def _version(self) -> int:
        return self._counter.version

    def __len__(self) -> int:
        if not self._spec.ndim:
            raise TypeError("len() of a 0-d tensor")
        return self._spec.shape[0]


def _along(name: str, values: tuple[int, ...], dim: int) -> int:
    try:
        return values[dim]
    except IndexError:
        if not values:
            raise IndexError(f"{name}: dimension specified as {dim} but the tensor has no dimensions") from None
        return values[wrap_dim(dim, len(values))]


def on_storage(spec: Spec, storage: UntypedStorage, offset: int = 0) -> Tensor:
    """A tensor at `offset` bytes into `storage`, which the caller has checked to be long enough."""
    tensor = _new(Tensor)
    tensor._spec = spec
    tensor._storage = tensor._counter = storage
    tensor._offset = offset
    tensor._node = tensor._base = None
    return tensor


def allocate(spec: Spec) -> Tensor:
    """An uninitialised tensor."""
    return on_storage(spec, UntypedStorage(spec.extent * spec.dtype.itemsize, device=spec.device))


def make_view(source: Tensor, spec: Spec, offset: int) -> Tensor:
    """A view of `source` at `offset` bytes into its storage. The tape follows writes from one to the other."""
    view = _new(Tensor)
    view._spec = spec
    view._storage = source._storage
    view._counter = source._counter
    view._offset = offset
    view._node = None
    view._base = base = source if source._base is None else source._base
    view._base_node = base._node
    return view


_T = TypeVar("_T", bound=Tensor)


@overload
def detached(source: Tensor) -> Tensor: ...
@overload
def detached(source: Tensor, cls: type[_T]) -> _T: ...
def detached(source: Tensor, cls: type[Tensor] = Tensor) -> Tensor:
    """The same elements and version counter, off the tape."""
    tensor = _new(cls)
    tensor._spec = source._spec
    tensor._storage = source._storage
    tensor._counter = source._counter
    tensor._offset = source._offset
    tensor._node = tensor._base = None
    return tensor


def check_in_storage(spec: Spec, offset: int, storage: UntypedStorage) -> None:
    needed = offset + spec.extent * spec.dtype.itemsize
    if not 0 <= offset < 1 << 63 or (spec.numel and needed > storage.length):
        raise RuntimeError(
            f"shape {list(spec.shape)}, strides {list(spec.strides)} and offset {offset // spec.dtype.itemsize} "
            f"are out of bounds for a storage of {storage.length} bytes"
        )
