"""Tensor arguments as data, so that they can be changed, printed and built again without running a kernel."""

import ctypes
from math import prod
from typing import NamedTuple

import numpy as np

import jittensor
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import on_storage

MOST_ELEMENTS = 1 << 17


def _widened(x):
    """Sparse tensors may be vast and still cheap."""
    return jittensor.sparse_coo_tensor(x._indices(), x._values(), (*x.shape[:-1], 1 << 40))


def _uncoalesced(x):
    return jittensor.sparse_coo_tensor(x._indices().flip(1).repeat(1, 2), x._values().repeat(2), x.shape)


def _by_channel(x):
    return jittensor.quantize_per_channel(x, x.new_ones(len(x)), x.new_zeros(len(x)).long(), 0, jittensor.qint8)


def _with_holes(x):
    return jittensor.nested.narrow(x, 1, jittensor.tensor([1] * len(x)), 1, layout=jittensor.jagged)


_COMPOSERS = {
    "vast_coo": lambda x: _widened(x.to_sparse()),
    "vast_csr": lambda x: _widened(x.to_sparse()).to_sparse_csr(),
    "uncoalesced": lambda x: _uncoalesced(x.to_sparse()),
    "by_channel": _by_channel,
    "with_holes": _with_holes,
    "semi_structured": lambda x: jittensor.sparse.to_sparse_semi_structured(x),
    "sparse_coo": lambda x: x.to_sparse(),
    "hybrid": lambda x: x.to_sparse(1),
    "sparse_csr": lambda x: x.to_sparse_csr(),
    "sparse_csc": lambda x: x.to_sparse_csc(),
    "sparse_bsr": lambda x: x.to_sparse_bsr((2, 2)),
    "sparse_bsc": lambda x: x.to_sparse_bsc((1, 2)),
    "jagged": lambda x: jittensor.nested.nested_tensor([x[0], x[-1, 1:]], layout=jittensor.jagged),
    "quantized": lambda x: jittensor.quantize_per_tensor(x, 0.1, 3, jittensor.quint8),
    "conjugate": lambda x: x.conj() if x.is_complex() else x._neg_view(),
}
LAYOUTS = tuple(_COMPOSERS)


class Operand(NamedTuple):
    """`values` are repeated as often as the shape needs. Those with `is_shared` all view one storage."""

    shape: tuple
    dtype: str
    values: np.ndarray
    strides: tuple | None = None
    device: str = "cpu"
    layout: str = "strided"
    is_shared: bool = False

    def __repr__(self):
        extras = [
            f"{name}={getattr(self, name)}"
            for name, usual in self._field_defaults.items()
            if getattr(self, name) != usual
        ]
        shown = f"{self.values[:3].tolist()} in {self.values.min():.3g}..{self.values.max():.3g}"
        return f"{self.dtype}{list(self.shape)}({', '.join([shown, *extras])})"


def operand_of(tensor):
    """None for a tensor that is too large, or of a kind that cannot be built again."""
    if tensor.is_nested or tensor.is_meta or tensor.numel() > MOST_ELEMENTS:
        return None
    layout = "quantized" if tensor.is_quantized else tensor.layout.name
    if layout != "strided" and layout not in LAYOUTS:
        return None
    dense = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    values = dense.clone().numpy(force=True).flatten() if hasattr(np, dense.dtype.name) else np.ones(1)
    return Operand(tuple(tensor.shape), dense.dtype.name, values if values.size else np.ones(1), layout=layout)


def _memory(operand, spec):
    """Dtypes that NumPy lacks take integers as their bits."""
    kind = getattr(np, operand.dtype, f"u{spec.dtype.itemsize}")
    with np.errstate(all="ignore"):
        values = (operand.values if spec.dtype.is_complex else operand.values.real).astype(kind)
    memory = np.resize(values, spec.extent)
    if not spec.is_contiguous and spec.numel == values.size:
        steps = [step * memory.itemsize * (size > 1) for size, step in zip(spec.shape, spec.strides, strict=True)]
        np.lib.stride_tricks.as_strided(memory, spec.shape, steps)[...] = values.reshape(spec.shape)
    return memory


def build(operand, shared):
    """`shared` is a list that holds the call's shared storage, once it has one."""
    dtype = dtypes.BY_NAME[operand.dtype]
    if operand.device == "meta":
        spec = Spec.of(operand.shape, dtype, jittensor.device("meta"), operand.strides)
        return on_storage(spec, UntypedStorage(spec.extent * dtype.itemsize, device="meta"))
    spec = Spec.of(operand.shape, dtype, strides=operand.strides)
    if max(spec.extent, prod(operand.shape)) > MOST_ELEMENTS:
        raise ValueError("the operand is too large")
    memory = _memory(operand, spec)
    if operand.is_shared and shared and shared[0].length >= memory.nbytes:
        storage = shared[0]
    else:
        storage = UntypedStorage(memory.nbytes)
        shared += [storage] * operand.is_shared
        ctypes.memmove(storage.address, memory.ctypes.data, memory.nbytes)
    if operand.device != "cpu":
        storage = storage.to(device=operand.device)
        spec = Spec.of(spec.shape, dtype, storage.device, spec.strides)
    tensor = on_storage(spec, storage)
    return tensor if operand.layout == "strided" else _COMPOSERS[operand.layout](tensor)
