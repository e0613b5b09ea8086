"""Unions of sparse tensors, between dense ones, so that the checks of the table reach their kernels."""

from tests.operators.table import T, case

ONLY_VALUES = {"dtypes": ("float32",), "grad": 0, "forward_mode": False, "meta": False}

case(
    "csr + csr",
    lambda t, x, y: (x.relu().to_sparse_csr() + y.relu().to_sparse_csr()).to_dense(),
    T(7, 30),
    T(7, 30),
    **ONLY_VALUES,
)
case(
    "coo * coo",
    lambda t, x, y: (x.relu().to_sparse() * y.relu().to_sparse()).to_dense(),
    T(7, 30),
    T(7, 30),
    **ONLY_VALUES,
)
