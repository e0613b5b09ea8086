from __future__ import annotations

import warnings
from collections.abc import Iterator

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.matmul.meta import check_same_dtype
from jittensor.kernels.products.einsum import einsum
from jittensor.kernels.products.order import chain_order

# A bilinear map takes its samples in blocks that keep the partial product near this many elements...
_BLOCK_ELEMENTS = 1 << 19
# ...but are tall enough to repay reading the weight.
_SHORTEST_BLOCK = 192


def kron(self: Tensor, other: Tensor) -> Tensor:
    ndim = max(self.ndim, other.ndim)
    if not ndim:
        return self * other
    pairs = list(zip(*[(1,) * (ndim - x.ndim) + x._spec.shape for x in (self, other)], strict=True))
    left = self.contiguous().view([size for first, _ in pairs for size in (first, 1)])
    right = other.contiguous().view([size for _, second in pairs for size in (1, second)])
    return (left * right).view([first * second for first, second in pairs])


@keeps_dtype
def cross(self: Tensor, other: Tensor, dim: int | None) -> Tensor:
    if dim is None:
        if 3 not in self.shape:
            raise RuntimeError("no dimension has size 3")
        dim = self.shape.index(3)
        if dim != self.ndim - 1:
            message = f"cross: without `dim`, the first dimension of size 3 is used, which is {dim} and not the last"
            warnings.warn(message, UserWarning, stacklevel=5)
    return aten.linalg_cross(self, other, dim=dim)


def diagonal(A: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    return A.diagonal(offset, dim1, dim2)


@keeps_dtype
def multi_dot(tensors: tuple[Tensor, ...]) -> Tensor:
    if len(tensors) < 2:
        raise RuntimeError(f"expected at least 2 tensors, but got {len(tensors)}")
    matrices = list(tensors)
    if matrices[0].ndim == 1:
        matrices[0] = matrices[0].unsqueeze(0)
    if matrices[-1].ndim == 1:
        matrices[-1] = matrices[-1].unsqueeze(1)
    for position, matrix in enumerate(matrices):
        if matrix.ndim != 2:
            raise RuntimeError(f"tensor {position} is {matrix.ndim}-D, but must be 2-D, or 1-D if it is first or last")
        if position and matrix.shape[0] != matrices[position - 1].shape[1]:
            raise RuntimeError(f"tensors {position - 1} and {position} have shapes that cannot be multiplied")
    left = dict(enumerate(matrices))
    for first, second in chain_order((*[matrix.shape[0] for matrix in matrices], matrices[-1].shape[1])):
        left[first] = aten.mm(left[first], left.pop(second))
    shape = tensors[0].shape[:-1] + tensors[-1].shape[1:]
    return left[0] if len(shape) == 2 else left[0].view(shape)


@keeps_dtype
def chain_matmul(matrices: tuple[Tensor, ...]) -> Tensor:
    if not matrices or any(matrix.ndim != 2 for matrix in matrices):
        raise RuntimeError("expected one or more 2-D tensors")
    return matrices[0].clone() if len(matrices) == 1 else multi_dot(matrices)


def _powers(x: Tensor, count: int) -> Tensor:
    """0 to `count - 1`, along a new last dimension."""
    factors = x.unsqueeze(-1).expand(*x.shape, max(count - 1, 0))
    return aten.cat([x.new_ones((*x.shape, min(count, 1))), factors], -1).cumprod(-1)


def linalg_vander(x: Tensor, N: int | None) -> Tensor:
    if x.dtype is dtypes.bool:
        raise RuntimeError("bool is not supported")
    x = x if x.ndim else x.unsqueeze(0)
    count = x.shape[-1] if N is None else N
    if count < 2:
        raise RuntimeError(f"N must be greater than 1, but is {count}")
    return _powers(x, count)


def vander(x: Tensor, N: int | None, increasing: bool) -> Tensor:
    if x.ndim != 1:
        raise RuntimeError(f"expected a 1-D tensor, but it is {x.ndim}-D")
    if N is not None and N < 0:
        raise RuntimeError(f"N must be non-negative, but is {N}")
    powers = _powers(x, x.shape[0] if N is None else N)
    return powers if increasing else powers.flip(1)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not (input1.ndim and input2.ndim) or input1.shape[:-1] != input2.shape[:-1]:
        raise RuntimeError("the inputs must have the same sizes in all but their last dimension")
    if weight.shape[1:] != (input1.shape[-1], input2.shape[-1]):
        raise RuntimeError(f"expected a weight of shape [out_features, {input1.shape[-1]}, {input2.shape[-1]}]")
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"expected a bias of shape [{weight.shape[0]}]")
    for each in (input1, input2):
        check_same_dtype(each._spec, weight._spec)
    leading, wide = input1.shape[:-1], dtypes.compute_type(weight.dtype)
    first, second = [x.reshape(leading.numel(), x.shape[-1]).to(wide) for x in (input1, input2)]
    result = private.bilinear(first, second, weight.to(wide)).view(*leading, weight.shape[0]).to(weight.dtype)
    return result if bias is None else result + bias


def _blocks(sizes: tuple[int, ...], *matrices: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The same rows of each matrix. The partial product has the two smallest of three sizes for each row."""
    least, middle, _ = sorted(sizes)
    rows = max(_SHORTEST_BLOCK, _BLOCK_ELEMENTS // max(least * middle, 1))
    return zip(*[matrix.split(rows) for matrix in matrices], strict=True)


def bilinear_rows(first: Tensor, second: Tensor, weight: Tensor) -> Tensor:
    weight = weight.contiguous()
    parts = [einsum("ni,nj,oij->no", (*rows, weight), None) for rows in _blocks(weight.shape, first, second)]
    return aten.cat(parts)


def sum_triple_products(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    sizes = (first.shape[1], second.shape[1], third.shape[1])
    total = first.new_zeros(sizes)
    for rows in _blocks(sizes, first, second, third):
        total.add_(einsum("no,ni,nj->oij", rows, None))
    return total
