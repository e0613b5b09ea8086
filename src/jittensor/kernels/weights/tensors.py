"""2:4 matrices as tensors, and their kernels."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.parts import Parts, composed, parts_of
from jittensor.core.shapes import wrap_dim
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, private
from jittensor.kernels.composed.values import values_of, with_values
from jittensor.kernels.weights.composite import pairs_linear, scaled_sum
from jittensor.kernels.weights.formats import PAIRS
from jittensor.kernels.weights.grad import kept_of

detach = detached


class Pairs(Parts):
    """The groups of four lie along rows, or along columns if `is_transposed`."""

    __slots__ = ("codes", "is_transposed")
    kind = "semi_structured"

    def __init__(self, values: Tensor, codes: Tensor, is_transposed: bool = False) -> None:
        self.values, self.codes, self.is_transposed = values, codes, is_transposed

    @property
    def size(self) -> tuple[int, int]:
        """Of the matrix that was compressed."""
        return self.values.shape[0], 2 * self.values.shape[1]

    def tensor(self) -> Tensor:
        shape = self.size[::-1] if self.is_transposed else self.size
        return composed(Spec.of(shape, self.values.dtype, self.values.device, layout=devices.semi_structured), self)

    def with_values(self, spec: Spec, values: Tensor) -> Tensor:
        return Pairs(values, self.codes.to(values.device), self.is_transposed).tensor()

    def pick(self, gradient: Tensor, owner: Tensor) -> Tensor:
        if is_pairs(gradient) and self.has_structure_of(parts_of(gradient)):
            return values_of(gradient)
        dense = gradient.to_dense()
        return kept_of(dense.t() if self.is_transposed else dense, self.codes)

    def has_structure_of(self, other: Parts) -> bool:
        return isinstance(other, Pairs) and other.codes is self.codes and other.is_transposed == self.is_transposed


def is_pairs(x: Tensor) -> bool:
    return x._spec.layout is devices.semi_structured


def compress(dense: Tensor) -> Tensor:
    """A leaf that requires grad if `dense` does."""
    values, codes = aten._to_sparse_semi_structured(dense.detach())
    if codes.is_cuda:
        codes[:1, :1].cpu()  # so that a refusal is raised here
    return Pairs(values, codes).tensor().requires_grad_(dense.requires_grad)


def to_dense(self: Tensor, dtype: dtypes.dtype | None, masked_grad: bool | None) -> Tensor:
    parts = parts_of(self)
    dense = private.expand_weight(values_of(self), parts.codes, PAIRS, parts.size, 0).to(dtype or self.dtype)
    return dense.t().contiguous() if parts.is_transposed else dense


def values(self: Tensor) -> Tensor:
    return values_of(self)


def indices(self: Tensor) -> Tensor:
    return parts_of(self).codes.clone()


def t(self: Tensor) -> Tensor:
    parts = parts_of(self)
    return with_values(Pairs(parts.values, parts.codes, not parts.is_transposed).tensor(), values_of(self))


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return self if wrap_dim(dim0, 2) == wrap_dim(dim1, 2) else t(self)


def permute(self: Tensor, dims: tuple[int, ...]) -> Tensor:
    if sorted([wrap_dim(dim, 2) for dim in dims]) != [0, 1]:
        raise RuntimeError(f"{list(dims)} is not an order of two dimensions")
    return transpose(self, 0, dims[0])


def clone(self: Tensor, memory_format: devices.memory_format | None) -> Tensor:
    return with_values(self, values_of(self).clone())


def to_copy(
    self: Tensor,
    dtype: dtypes.dtype | None,
    layout: devices.layout | None,
    device: devices.device | None,
    pin_memory: bool | None,
    non_blocking: bool,
    memory_format: devices.memory_format | None,
) -> Tensor:
    if layout not in (None, self.layout):
        raise RuntimeError(f"a 2:4 matrix cannot take the layout {layout.name}; use to_dense()")
    options: dict[str, Any] = {"dtype": dtype, "device": device, "pin_memory": pin_memory, "non_blocking": non_blocking}
    return with_values(self, aten._to_copy(values_of(self), **options))


def copy_(self: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    """The target takes the source's pattern."""
    if not (is_pairs(self) and is_pairs(src)) or self.shape != src.shape:
        raise RuntimeError("a 2:4 matrix is only copied to or from another of its shape")
    return private.assign_(self, src.to(self.device, self.dtype, copy=True))


def _scaled(self: Tensor, factor: Any) -> Tensor:
    return with_values(self, values_of(self) * factor)


def mul(self: Any, other: Any) -> Tensor:
    matrix, factor = (self, other) if isinstance(self, Tensor) and is_pairs(self) else (other, self)
    if isinstance(factor, Tensor) and factor.ndim:
        raise NotImplementedError("a 2:4 matrix can only be multiplied by a number")
    return _scaled(matrix, factor)


def neg(self: Tensor) -> Tensor:
    return _scaled(self, -1)


def zero_(self: Tensor) -> Tensor:
    return private.assign_(self, with_values(self, aten.zeros_like(parts_of(self).values)))


def _have_one_pattern(a: Pairs, b: Pairs) -> bool:
    if a.has_structure_of(b):
        return True
    return a.size == b.size and a.is_transposed == b.is_transposed and (a.codes.is_meta or a.codes.equal(b.codes))


def add(self: Tensor, other: Tensor, alpha: complex) -> Tensor:
    are_pairs = all(isinstance(each, Tensor) and is_pairs(each) for each in (self, other))
    if not are_pairs or not _have_one_pattern(parts_of(self), parts_of(other)):
        raise NotImplementedError("a 2:4 matrix can only be added to another with the same pattern")
    return with_values(self, values_of(self).add(values_of(other), alpha=alpha))


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if input._spec.prefix or not is_pairs(weight):
        raise NotImplementedError("one factor must be a 2:4 matrix and all else dense; in linear, that is the weight")
    parts = parts_of(weight)
    if parts.is_transposed:  # the sum does not run along the groups
        return aten.linear(input, t(weight).to_dense().t(), bias)
    if bias is None or bias.shape == weight.shape[:1]:
        return pairs_linear(input, values_of(weight), parts.codes, bias)
    return scaled_sum(bias, pairs_linear(input, values_of(weight), parts.codes, None), 1, 1)


def matmul(self: Tensor, other: Tensor) -> Tensor:
    if is_pairs(other):
        return linear(self, t(other), None)
    return linear(other, self, None) if other.ndim < 2 else linear(other.mT, self, None).mT.contiguous()


def _check_ranks(first: Tensor, second: Tensor, rank: int) -> None:
    if (first.ndim, second.ndim) != (2, rank):
        raise RuntimeError(f"expected a 2-D and a {rank}-D tensor, got {first.ndim}-D and {second.ndim}-D")


def mm(self: Tensor, mat2: Tensor) -> Tensor:
    _check_ranks(self, mat2, 2)
    return matmul(self, mat2)


def mv(self: Tensor, vec: Tensor) -> Tensor:
    _check_ranks(self, vec, 1)
    return matmul(self, vec)


def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, beta: complex, alpha: complex) -> Tensor:
    if is_pairs(self):
        raise NotImplementedError("the addend must be dense")
    _check_ranks(mat1, mat2, 2)
    if is_pairs(mat2) and beta == alpha == 1:
        return linear(mat1, t(mat2), self)
    return scaled_sum(self, matmul(mat1, mat2), beta, alpha)
