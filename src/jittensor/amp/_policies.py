"""What autocast does to each operator, on each device. An operator that is not named here runs as it is called."""

from __future__ import annotations

import enum
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core.tensor import Tensor


class Policy(enum.Enum):
    LOWER = enum.auto()  # its tensors are cast to autocast's dtype
    FLOAT32 = enum.auto()  # its tensors are cast to float32
    FLOAT32_BY_ARGUMENT = enum.auto()  # its `dtype` is float32, unless the caller gave one
    PROMOTE = enum.auto()  # its tensors are cast to float32, if their dtypes differ
    LIKE_STATE = enum.auto()  # LOWER if its recurrent state has autocast's dtype, or else FLOAT32
    LOWER_IF_PRODUCT = enum.auto()  # LOWER, for the shapes at which PyTorch's calls a matrix product
    LOWER_RESULT = enum.auto()  # it runs as it is called, and its result is cast: PyTorch's ends with a product
    UNCHANGED = enum.auto()  # it runs as it is called, although its steps have policies
    BANNED = enum.auto()


def _table(*groups: tuple[Policy, str]) -> dict[str, Policy]:
    return {name: policy for policy, names in groups for name in names.split()}


_PRODUCTS = """
    addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d
    linalg_vecdot linear matmul mm prelu scaled_dot_product_attention lstm rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell
"""
_LOSSES = """
    binary_cross_entropy_with_logits cdist cosine_embedding_loss hinge_embedding_loss huber_loss kl_div l1_loss
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss nll_loss2d nll_loss_nd
    poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
"""
_CPU_FLOAT32 = """
    binary_cross_entropy cross_entropy_loss ctc_loss multilabel_margin_loss_forward
    adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d fractional_max_pool2d fractional_max_pool3d max_pool3d
    max_unpool2d max_unpool3d reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d replication_pad3d
    grid_sampler grid_sampler_2d grid_sampler_3d
    fake_quantize_per_tensor_affine nanquantile polar prod quantile trace view_as_complex
    fft_fft fft_fft2 fft_fftn fft_hfft fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_irfft fft_irfft2 fft_irfftn fft_rfft
    fft_rfft2 fft_rfftn stft
    cholesky cholesky_inverse cholesky_solve geqrf inverse lu_solve orgqr ormqr pinverse qr svd triangular_solve
    linalg_cholesky linalg_cholesky_ex linalg_cond linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh
    linalg_householder_product linalg_inv linalg_inv_ex linalg_lstsq linalg_lu_factor_ex linalg_matrix_rank
    linalg_qr linalg_solve linalg_svd linalg_svdvals linalg_tensorinv linalg_tensorsolve
"""
_CUDA_LOWER = """
    addmv addr chain_matmul convolution einsum linalg_multi_dot mv _scaled_dot_product_flash_attention
    gru gru_cell lstm_cell
"""
_CUDA_FLOAT32 = """
    acos asin cosh erfinv exp expm1 log log10 log1p log2 pow reciprocal rsqrt sinh softplus tan
    cosine_similarity dist frobenius_norm logsumexp nuclear_norm pdist renorm
    cross_entropy_loss cumulative_trapezoid square trapezoid trapz
    norm.Scalar norm.ScalarOpt_dim group_norm layer_norm native_layer_norm rms_norm
    upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_trilinear3d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d _upsample_bicubic2d_aa _upsample_bilinear2d_aa
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
"""
_CUDA_BY_ARGUMENT = "cumprod cumsum linalg_matrix_norm linalg_vector_norm log_softmax prod softmax sum"
_CUDA_PROMOTE = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put inner scatter_add tensordot vdot"

# A bare name means all the overloads that write to no argument.
POLICIES = {
    "cpu": _table(
        (Policy.LOWER, _PRODUCTS),
        (Policy.FLOAT32, _LOSSES + _CPU_FLOAT32),
        (Policy.PROMOTE, "cat index_copy stack jittensor::compressed_linear"),
        (Policy.LIKE_STATE, "gru gru_cell lstm_cell"),
        (Policy.LOWER_IF_PRODUCT, "einsum inner tensordot"),
        (Policy.LOWER_RESULT, "corrcoef cov linalg_pinv"),
    ),
    "cuda": _table(
        (Policy.LOWER, _PRODUCTS + _CUDA_LOWER),
        (Policy.FLOAT32, _LOSSES + _CUDA_FLOAT32),
        (Policy.FLOAT32_BY_ARGUMENT, _CUDA_BY_ARGUMENT),
        (Policy.PROMOTE, f"{_CUDA_PROMOTE} jittensor::compressed_linear"),
        (Policy.LOWER_RESULT, "corrcoef cov"),
        (Policy.UNCHANGED, "trace"),
        (Policy.BANNED, "binary_cross_entropy"),
    ),
}


def _einsum_contracts(equation: str, operands: Sequence[Tensor], path: Any) -> bool:
    """Whether a label that is summed away is longer than 1 in two operands."""
    inputs, _, output = equation.replace(" ", "").partition("->")
    uses: Counter[str] = Counter()
    for labels, operand in zip(inputs.split(","), operands, strict=False):
        first, _, last = labels.partition("...")
        sizes = [*zip(first, operand.shape, strict=False), *zip(last[::-1], operand.shape[::-1], strict=False)]
        uses.update({label for label, size in sizes if size != 1})
    return any(count > 1 and label not in output for label, count in uses.items())


def _tensordot_leaves_a_matrix(left: Tensor, right: Tensor, *dims: Sequence[int]) -> bool:
    for operand, summed in zip((left, right), dims, strict=True):
        kept = [size for dim, size in enumerate(operand.shape) if not {dim, dim - operand.ndim} & set(summed)]
        if math.prod(kept) != 1:
            return True
    return False


IS_PRODUCT: dict[str, Callable[..., bool]] = {
    "einsum": _einsum_contracts,
    "tensordot": _tensordot_leaves_a_matrix,
    "inner": lambda left, right: bool(left.ndim and right.ndim) and _tensordot_leaves_a_matrix(left, right, [-1], [-1]),
}
