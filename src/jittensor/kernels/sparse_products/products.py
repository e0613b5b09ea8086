"""The public products, for operands of any layouts."""

from __future__ import annotations

from functools import partial
from math import prod

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.scalars import fit_number
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, keys, operator, private
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.operators import Operator
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.matmul import meta
from jittensor.kernels.sparse.conversions import in_layout_of
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse.structure import compressed, coo, entries_of, on_pattern
from jittensor.kernels.sparse_products.matrices import Matrix, lines_of, over_batches

_times_dense = operator("jittensor::sparse_times_dense")
_sum_rows = operator("jittensor::sum_rows")
_sample_product = operator("jittensor::sample_product")
_PICKS_GREATEST = {"amax": True, "max": True, "amin": False, "min": False}


def coalesced(tensor: Tensor) -> Tensor:
    return tensor.coalesce() if tensor.is_sparse else tensor


def _times(matrix: Matrix, dense: Tensor) -> Tensor:
    return over_batches(partial(_times_dense.call, *matrix), matrix, dense)


def _as_row(vector: Tensor) -> Tensor:
    if not vector._spec.prefix:
        return vector.unsqueeze(0)
    pattern, values = entries_of(vector)
    indices = aten.constant_pad_nd(pattern.indices, (0, 0, 1, 0))
    return coo(indices, values, (1, *vector.shape), pattern.is_coalesced)


def _is_watched(a: Tensor, b: Tensor) -> bool:
    """Whether the tape or a mode must see the steps of a product."""
    return bool(thread.modes) or (thread.grad_enabled and (a.requires_grad or b.requires_grad))


def _plain_product(a: Tensor, b: Tensor) -> Tensor:
    """A CSR matrix times a matrix or a vector, in the fewest steps: a solver repeats this, often on little data."""
    lines, is_vector = lines_of(a, False), b.ndim == 1
    product = _sum_rows.call(*lines.holding(parts_of(a).values), b.unsqueeze(1) if is_vector else b, lines.longest)
    return product.squeeze(1) if is_vector else product


def _mixed_product(a: Tensor, b: Tensor, transposes_b: bool) -> Tensor:
    """Of a sparse and a dense operand, in either order. `a @ b` is the transpose of `b.mT @ a.mT`."""
    is_plain = a.layout is devices.sparse_csr and a.ndim == parts_of(a).values.ndim + 1 == 2 >= b.ndim
    if is_plain and not transposes_b and not _is_watched(a, b):
        return _plain_product(a, b)
    a_is_vector, b_is_vector = a.ndim == 1, b.ndim == 1
    if a_is_vector:
        a = _as_row(a)
    if b_is_vector:
        b, transposes_b = _as_row(b), True
    if a._spec.prefix:
        product = _times(Matrix.of(a), b.mT if transposes_b else b)
    else:
        product = _times(Matrix.of(b, not transposes_b), a.mT).mT
    if a_is_vector:
        product = product.squeeze(-2)
    return (product.squeeze(-1) if b_is_vector else product).contiguous()


def _sparse_product(a: Tensor, b: Tensor) -> Tensor:
    if min(a.ndim, b.ndim) < 2 or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError("two sparse operands must be matrices, with the same batch dimensions")
    left, right = Matrix.of(coalesced(a)), Matrix.of(coalesced(b))
    values, offsets, columns = private.sparse_times_sparse((left.structure, right.structure), left.values, right.values)
    shape, is_coo = (*a.shape[:-1], b.shape[-1]), a.is_sparse and b.is_sparse
    if a.ndim == 2 and not is_coo:
        return compressed(offsets, columns, values, shape, devices.sparse_csr)
    indices = [private.expand_indices(offsets, len(columns), dtypes.int64), columns]
    for size in reversed(shape[1:-1]):
        indices[:1] = indices[0] // size, indices[0] % size
    if a.ndim > 2:
        indices[-1] = columns % shape[-1]
    product = coo(aten.stack(indices), values, shape, True)
    return product if is_coo else product.to_sparse_csr()


def _product(a: Tensor, b: Tensor, transposes_b: bool = False) -> Tensor:
    if bool(a._spec.prefix) != bool(b._spec.prefix):
        return _mixed_product(a, b, transposes_b)
    b = b.t() if transposes_b else b
    return _sparse_product(a, b) if a._spec.prefix else a @ b


def _scaled(x: Tensor, factor: complex) -> Tensor:
    if factor == 1:
        return x
    return with_values(x, values_of(x) * factor) if x._spec.prefix else x * factor


def _added(self: Tensor, product: Tensor, beta: complex, alpha: complex) -> Tensor:
    """`product` is new. The result is sparse if both are."""
    beta, alpha = fit_number(beta, product.dtype), fit_number(alpha, product.dtype)
    product = _scaled(product, alpha)
    if self._spec.prefix and self.shape != product.shape:
        raise RuntimeError(f"a sparse addend must have the shape of the product, {list(product.shape)}")
    if not product._spec.prefix:
        return product.add_(self, alpha=beta) if beta else product
    if self._spec.prefix:
        product = in_layout_of(self, product)
        return product.add(self, alpha=beta) if beta else product
    return _scaled(self, beta).expand(product.shape) + product if beta else product.to_dense(masked_grad=False)


@takes_operator
def multiply(called: Operator, self: Tensor, other: Tensor) -> Tensor:
    called.kernel(keys.META)(self._spec, other._spec)
    return _product(self, other)


@takes_operator
def add_product(called: Operator, self: Tensor, a: Tensor, b: Tensor, beta: complex, alpha: complex) -> Tensor:
    called.kernel(keys.META)(self._spec, a._spec, b._spec, beta, alpha)
    return _added(self, _product(a, b), beta, alpha)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    meta.linear(input._spec, weight._spec, None if bias is None else bias._spec)
    product = _product(input, weight, transposes_b=True)
    return product if bias is None else _added(bias.to(product.dtype), product, 1, 1)


def sparse_mm(sparse: Tensor, dense: Tensor) -> Tensor:
    product = aten.mm(sparse, dense)
    return product.to_sparse_csc() if sparse.layout is dense.layout is devices.sparse_csc else product


def sparse_sparse_matmul(self: Tensor, other: Tensor) -> Tensor:
    if not (self.is_sparse and other.is_sparse):
        raise RuntimeError("both operands must have the COO layout")
    return aten.mm(self, other)


def _check_sparse_and_dense(sparse: Tensor, dense: Tensor) -> None:
    if not sparse._spec.prefix.startswith("Sparse") or dense._spec.prefix:
        raise RuntimeError("expected a sparse matrix times a strided one")
    keys.common_device([sparse._spec, dense._spec])
    meta.mm(sparse._spec, dense._spec)


def mm_reduce(sparse: Tensor, dense: Tensor, reduce: str) -> Tensor:
    if reduce not in ("sum", "mean", *_PICKS_GREATEST):
        raise RuntimeError(f"reduce must be sum, mean, amax or amin, but is {reduce!r}")
    _check_sparse_and_dense(sparse, dense)
    if reduce == "sum":
        return _product(sparse, dense)
    if dense.is_complex() if reduce != "mean" else dense.dtype.category < dtypes.FLOATING:
        raise NotImplementedError(f"{reduce} is not implemented for {dense.dtype.name}")
    matrix = Matrix.of(coalesced(sparse))
    lines = lines_of(matrix.structure, False)
    if reduce == "mean":
        wide = dtypes.compute_type(dense.dtype)  # in which neither a count nor a sum overflows
        sums = _times(matrix._replace(values=matrix.values.to(wide)), dense.to(wide))
        return (sums / lines.offsets.diff().clamp_(min=1).unsqueeze(1)).to(dense.dtype)
    offsets, columns, values = lines.holding(matrix.values)
    picked, winners = private.pick_in_rows(offsets, columns, values.detach(), dense.detach(), _PICKS_GREATEST[reduce])
    if not _is_watched(values, dense):
        return picked
    # The same products again, on the tape. An empty row takes zeros that are appended to both operands.
    winners, pad = winners.view(-1), aten.constant_pad_nd
    rows = pad(columns, (0, 1), len(dense)).index_select(0, winners).view(picked.shape).long()
    return pad(values, (0, 1)).index_select(0, winners).view(picked.shape) * pad(dense, (0, 0, 0, 1)).gather(0, rows)


def _rows_of_product(sparse: Tensor, dense: Tensor) -> Entries:
    """Those for which the sparse matrix has entries."""
    _check_sparse_and_dense(sparse, dense)
    pattern, values = entries_of(sparse).coalesced()
    if sparse.is_meta:
        rows = numbers = pattern.indices[0]
    else:
        rows, numbers, _ = aten.unique_consecutive(pattern.indices[0], return_inverse=True)
    packed = coo(aten.cat([numbers.unsqueeze(0), pattern.indices[1:]]), values, (len(rows), len(dense)), True)
    return Entries(Coordinates(rows.unsqueeze(0), sparse.shape[:1], True), _product(packed, dense))


def hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    return on_pattern(*_rows_of_product(mat1, mat2))


def smm(self: Tensor, mat2: Tensor) -> Tensor:
    return on_pattern(*_rows_of_product(self, mat2).with_sparse_dim(2))


def sspaddmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: complex, alpha: complex) -> Tensor:
    if not self.is_sparse:
        raise RuntimeError("the addend must have the COO layout")
    meta.check_same_dtype(self._spec, mat1._spec)
    return _added(self, smm(mat1, mat2), beta, alpha)


def _repeated(matrix: Tensor, batch: tuple[int, ...]) -> Tensor:
    parts = parts_of(matrix)
    pieces = [each.expand(*batch, *each.shape) for each in (parts.compressed, parts.plain, values_of(matrix))]
    return compressed(pieces[0], pieces[1], pieces[2], (*batch, *matrix.shape), matrix.layout)


def sampled_addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: complex, alpha: complex) -> Tensor:
    if not self._spec.prefix.startswith("Sparse") or mat1._spec.prefix or mat2._spec.prefix:
        raise RuntimeError("expected a sparse input and two strided matrices")
    if min(mat1.ndim, mat2.ndim) < 2 or mat1.shape[:-2] != mat2.shape[:-2]:
        raise RuntimeError("mat1 and mat2 must be matrices, with the same batch dimensions")
    keys.common_device([self._spec, mat1._spec, mat2._spec])
    shape = meta.matmul(mat1._spec, mat2._spec).shape
    meta.check_same_dtype(self._spec, mat1._spec)
    if len(shape) > 2 and self.shape == shape[-2:] and not self.is_sparse:
        self = _repeated(self, shape[:-2])
    if self.shape != shape:
        raise RuntimeError(f"the input must have the shape of the product, {list(shape)}")
    self = coalesced(self)
    structure = Matrix.of(self).structure
    left, right = [x.reshape(prod(x.shape[:-1]), x.shape[-1]) if x.ndim > 2 else x for x in (mat1, mat2.mT)]
    sampled = _scaled(_sample_product.call(structure, False, left, right), fit_number(alpha, self.dtype))
    sampled = sampled.view(parts_of(structure).values.shape)
    return private.add_to_entries(self, structure, sampled, fit_number(beta, self.dtype))
