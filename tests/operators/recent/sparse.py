"""Constructors, accessors and conversions of sparse tensors."""

import warnings

import torch

import jittensor
from tests.compare import assert_same, leaves, short
from tests.operators.recent.calls import check, overload_of

MATRIX = [[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 3.0]]


def parts(x):
    if x.is_sparse:
        return [x._indices(), x._values()]
    if short(x.layout) in ("sparse_csr", "sparse_bsr"):
        return [x.crow_indices(), x.col_indices(), x.values()]
    return [x] if short(x.layout) == "strided" else [x.ccol_indices(), x.row_indices(), x.values()]


def assert_same_parts(got, want, tolerance=1.0):
    """The same layout, shape, indices and values, in the same order."""

    def described(x):
        if not hasattr(x, "layout"):
            return x
        return [x.layout, str(tuple(x.shape)), x.is_sparse and x.is_coalesced(), x.dense_dim(), *parts(x)]

    assert_same(list(map(described, leaves(got))), list(map(described, leaves(want))), tolerance)


def compare(name, use):
    """`use(library, overload, device)` must give the same in both libraries."""

    @check(name)
    def run(operator, device):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse", UserWarning)
            assert_same_parts(use(jittensor, operator, device), use(torch, overload_of(torch, name), "cpu"))


def matrix(t, device, layout="sparse_coo"):
    return t.tensor(MATRIX, device=device).to_sparse(layout=getattr(t, layout))


def hybrid(t, device):
    return t.sparse_coo_tensor([[2, 0]], MATRIX, (3, 4), device=device)


for name in ("_indices", "_values", "_nnz", "is_coalesced", "_to_dense"):
    compare(name, lambda t, f, device: [f(matrix(t, device)), f(hybrid(t, device))])
for name in ("sparse_dim", "dense_dim"):
    compare(name, lambda t, f, device: [f(hybrid(t, device)), f(matrix(t, device, "sparse_csc")), f(t.ones(2, 3))])
for name, layout in {
    "indices": "sparse_coo", "values": "sparse_csr", "crow_indices": "sparse_csr", "col_indices": "sparse_csr",
    "ccol_indices": "sparse_csc", "row_indices": "sparse_csc",
}.items():  # fmt: skip
    compare(name, lambda t, f, device, layout=layout: f(matrix(t, device, layout)))
for name in ("_sparse_compressed_tensor_unsafe", "sparse_compressed_tensor.comp_plain_value_size"):
    compare(name, lambda t, f, device: f(*parts(matrix(t, device, "sparse_csr")), (5, 2), layout=t.sparse_csc))

compare("_coalesced_", lambda t, f, device: [f(matrix(t, device), False), f(f(matrix(t, device), False), True)])
compare("_to_sparse", lambda t, f, device: f(t.tensor(MATRIX, device=device), layout=t.sparse_bsc, blocksize=(1, 2)))
compare("_to_sparse.sparse_dim", lambda t, f, device: f(t.tensor(MATRIX, device=device).t(), 1))
compare("sparse_resize_", lambda t, f, device: f(matrix(t, device), (3, 7), 2, 0))
compare("sparse_resize_and_clear_", lambda t, f, device: f(matrix(t, device), (3, 1, 2), 1, 2))
compare("_sparse_coo_tensor_with_dims", lambda t, f, device: f(1, 2, (3, 1, 2), layout=t.sparse_coo, device=device))
compare(
    "_sparse_coo_tensor_with_dims_and_tensors",
    lambda t, f, device: f(1, 1, (5, 4), *parts(hybrid(t, device)), layout=t.sparse_coo, device=device),
)


@check("_sparse_compressed_tensor_with_dims")
def entries_fill_the_first_places(operator, device):
    """PyTorch leaves the indices uninitialised."""
    x = operator(3, 1, (2, 4, 6, 5), (2, 3), jittensor.int32, layout=jittensor.sparse_bsr, device=device)
    assert (x.shape, x.values().shape, x.col_indices().dtype) == ((2, 4, 6, 5), (2, 3, 2, 3, 5), jittensor.int32)
    assert (x.crow_indices().tolist(), x.col_indices().tolist()) == ([[0, 2, 3]] * 2, [[0, 1, 0]] * 2)
