"""Conjugate views, narrow dtypes and sparse operands."""

from typing import Any

import numpy as np

from bench.entries import MATRIX, T, entry

COMPLEX = T(1000, 1000, dtype="complex64")
THIN = T(2000, 2000, low=0, high=1, then=lambda array: np.where(array < 0.01, array, 0), constant=True)
FEATURES = T(2000, 64)


def _scaled_mm(library: Any, a: Any, b: Any) -> Any:
    one, narrow = library.ones(()), library.float8_e4m3fn
    return library._scaled_mm(a.to(narrow), b.to(narrow).t(), one, one, out_dtype=library.float32)


entry("conj", COMPLEX)
entry("resolve_conj", COMPLEX, call=lambda t, x: x.conj().resolve_conj())
entry("resolve_neg", COMPLEX, call=lambda t, x: x.conj().imag.resolve_neg())
entry("chalf", MATRIX, call=lambda t, x: x.chalf().cfloat())
entry("_scaled_mm", *[T(256, 512, constant=True)] * 2, call=_scaled_mm)
entry("to_sparse", THIN, call=lambda t, x: x.to_sparse().values())
entry("sparse.mm.reduce", THIN, FEATURES, call=lambda t, a, x: t.sparse.mm(a.to_sparse_csr(), x, "amax"))
entry(
    "sparse.sampled_addmm",
    *(THIN, FEATURES, FEATURES),
    call=lambda t, a, x, y: t.sparse.sampled_addmm(a.to_sparse_csr(), x, y.t()).values(),
)
