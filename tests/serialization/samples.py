"""Objects that both libraries can make, and a description of one that does not depend on its library."""

import ctypes
import io
import warnings
from collections import Counter, OrderedDict

from jittensor.core import dtypes

DTYPES = [name for name, dtype in dtypes.BY_NAME.items() if dtype not in dtypes.QUANTIZED]


def saved(lib, value, **options):
    file = io.BytesIO()
    lib.save(value, file, **options)
    return file.getvalue()


def loaded(lib, data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return lib.load(io.BytesIO(data), **options)


def of_dtype(lib, name):
    dtype = getattr(lib, name)
    data = [index % 2 if name == "bool" else index % 50 + 1 for index in range(6 * dtype.itemsize)]
    return lib.frombuffer(bytearray(data), dtype=dtype).view(2, 3)


def dense(lib):
    base = lib.tensor([[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]])
    number = lib.tensor([1 + 2j, 3 - 4j])
    noted, parameter = lib.tensor([1.0], requires_grad=True), lib.nn.Parameter(lib.tensor([2.0]), False)
    noted.note = parameter.note = "kept"
    return {
        "views": [base, base.t(), base[1, 1:], base[0].expand(2, 3), base[1, 1], base[:0]],
        "empty": lib.empty(0, 3),
        "flipped": [number, number.conj(), lib._neg_view(number)],
        "parameters": [lib.nn.Parameter(base), parameter, noted],
        "meta": lib.empty(2, 3, device="meta").t(),
    }


def plain(lib):
    return [
        lib.Size([2, 3]), lib.bfloat16, lib.device("cpu"), lib.device("cuda:1"), lib.sparse_csr, lib.per_tensor_affine,
        {1, (2, "é")}, b"\xff\0", bytearray(b"ab"), 1j, 2**80, None, Counter("aab"), OrderedDict(a=[1.5, True]),
    ]  # fmt: skip


def sparse(lib):
    values, ranges = lib.tensor([1.0, 2.0]), (lib.tensor([0, 1, 2]), lib.tensor([1, 0]))
    return [
        lib.sparse_coo_tensor([[1, 1], [2, 2]], values, (2, 3)),
        lib.nn.Parameter(lib.sparse_coo_tensor([[0, 1]], values.view(2, 1), (4, 1), is_coalesced=True)),
        lib.sparse_csr_tensor(*ranges, values, (2, 3)),
        lib.sparse_csc_tensor(*ranges, values, (3, 2)),
        lib.sparse_bsr_tensor(*ranges, values.view(2, 1, 1), (2, 2)),
        lib.sparse_bsc_tensor(*ranges, values.view(2, 1, 1), (2, 2)),
    ]


def quantized(lib):
    x, scales = lib.tensor([[0.5, 1.0], [2.0, 4.0]]), lib.tensor([0.5, 0.25])
    whole = lib.quantize_per_tensor(x, 0.5, 3, lib.quint8)
    return [
        whole,
        whole[1],
        lib.quantize_per_channel(x, scales, lib.tensor([1, 2]), 1, lib.qint8),
        lib.quantize_per_channel(x, scales, lib.tensor([1.0, 2.0]), 0, lib.quint8),
    ]


def nested(lib):
    x = lib.tensor([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]])
    return [
        lib.nested.nested_tensor([x, x[:1, :1]], requires_grad=True),
        lib.nested.nested_tensor_from_jagged(x, lib.tensor([0, 1, 3])),
        lib.nested.nested_tensor_from_jagged(x, lib.tensor([0, 2, 3]), lib.tensor([1, 1])),
    ]


def every_dtype(lib):
    return {name: of_dtype(lib, name) for name in DTYPES}


def described(value, storages=None):
    """Storages are numbered as they are met, so that sharing shows."""
    storages = {} if storages is None else storages
    if isinstance(value, dict):
        return type(value), [(key, described(each, storages)) for key, each in value.items()]
    if isinstance(value, list):
        return [described(each, storages) for each in value]
    if not hasattr(value, "requires_grad"):
        return type(value).__name__, value if isinstance(value, set) else repr(value)
    facts = [str(value.dtype), str(value.layout), str(value.device), value.requires_grad, getattr(value, "note", None)]
    facts.append(type(value).__name__ == "Parameter")
    value = value.detach()
    if value.is_nested:
        return facts, [each.tolist() for each in value.unbind()]
    facts.append(tuple(value.shape))
    if value.is_quantized:
        return facts, str(value.qscheme()), value.int_repr().tolist(), value.dequantize().tolist()
    if value.is_sparse:
        return facts, value.is_coalesced(), value._indices().tolist(), value._values().tolist()
    if "sparse" in facts[1]:
        return facts, value.to_dense().tolist()
    facts += [value.stride(), value.storage_offset(), value.is_conj(), value.is_neg()]
    if value.is_meta:
        return facts
    storage = value.untyped_storage()
    data = ctypes.string_at(storage.data_ptr(), storage.nbytes())
    return facts, storages.setdefault(storage.data_ptr(), len(storages)), data
