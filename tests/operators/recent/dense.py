"""The recent operators on dense tensors that have no module of their own here."""

import contextlib
import io

import pytest
import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import call, carry, check, overload_of


def unit(*shape):
    return torch.rand(shape) * 0.8 + 0.1


def out(dtype=torch.float32):
    return torch.empty(0, dtype=dtype)


x, y, images, volumes = torch.randn(4, 6), torch.randn(4, 6), torch.randn(2, 3, 9, 7), torch.randn(2, 3, 4, 6, 4)
lines, mask, ints = torch.randn(2, 3, 11), torch.rand(4, 6) > 0.5, torch.randint(-40, 40, (4, 6))
z, special = torch.complex(x, y), torch.tensor([1.0, torch.nan, torch.inf, -torch.inf])
square = torch.randn(4, 4) + 4 * torch.eye(4)

for name in ("__ilshift__.Scalar", "__irshift__.Scalar"):
    call(name, ints, 2)
for name in ("__irshift__.Tensor", "__lshift__.Tensor", "__rshift__.Tensor"):
    call(name, ints, ints % 5)
for name in ("abs.out", "angle.out", "deg2rad.out", "rad2deg.out"):
    call(name, x, out=out())
for name in ("deg2rad", "rad2deg_", "selu_"):
    call(name, x)
for name in ("nan_to_num", "nan_to_num_"):
    call(name, special, 2.0, 3.0)
for name in ("ldexp.Tensor", "ldexp_"):
    call(name, x, ints % 5)
for kind in "tuvw":
    call(f"special_shifted_chebyshev_polynomial_{kind}.out", unit(4, 6), (ints % 5).float(), out=out())
call("nan_to_num.out", special, out=out())
call("ldexp.out", x, ints % 5, out=out())
call("complex.out", x, y, out=out(torch.complex64))
call("conj_physical.out", z, out=out(torch.complex64))
call("conj_physical_", z)
call("logical_not.out", mask, out=out(torch.bool))
call("logical_xor.out", mask, x > 0, out=out(torch.bool))
call("mvlgamma.out", unit(5) + 2, 3, out=out())
call("where.self_out", mask, x, y, out=out())

for name in ("all", "any"):
    call(f"{name}.dims", mask, [0], True)
    call(f"{name}.dims_out", mask, [1], out=out(torch.bool))
for name in ("amax.out", "amin.out"):
    call(name, x, [1], out=out())
for order in (3, 1, 0, -1.5):
    call("linalg__powsum", x, order, [1])
call("linalg__powsum", z, 2, None, True, dtype=torch.complex128)
call("hash_tensor", x, [1])
call("hash_tensor.out", ints, [0], out=out(torch.uint64))
call("mean.dtype_out", x, dtype=torch.float64, out=out(torch.float64))
call("norm.out", x, 3, [1], out=out())
call("_logcumsumexp.out", x, 1, out=out())
call("argsort.stable", ints % 5, stable=True, descending=True)
call("argsort.stable_out", ints % 5, stable=True, dim=0, out=out(torch.int64))

for name in ("linspace", "logspace"):
    low, high = torch.tensor(-1.0), torch.tensor(2.0)
    for overload, ends in {"Scalar_Tensor": (0, high), "Tensor_Scalar": (low, 3), "Tensor_Tensor": (low, high)}.items():
        call(f"{name}.{overload}", *ends, 7)
        call(f"{name}.{overload}_out", *ends, 7, out=out())

for name in ("channel_shuffle", "native_channel_shuffle"):
    call(name, torch.randn(2, 6, 3, 2), 3)
for side in ("left", "right"):
    call("pad_sequence", [x[:2], x, x[:0]], side == "left", -1.0, side)
call("as_strided", x, [3, 3], [2, 5], 1)
call("view_as_complex", x.view(4, 3, 2))
call("copy", x, ints[0])
call("_lazy_clone", x.t())
call("_chunk_cat", [x, torch.randn(7, 2)], 0, 3)
call("_chunk_cat.out", [x, torch.randn(7, 2)], 0, 3, out=torch.empty(3, 18))
call("repeat_interleave.Tensor", torch.tensor([2, 0, 3]))
call("repeat_interleave.self_Tensor", x, torch.tensor([2, 0, 3, 1]), 0)
call("repeat_interleave.self_int", x, 2, 1)
call("nonzero_static", mask, size=20)
call("masked_scatter_backward", x, mask, [5, 5])
call("_unsafe_masked_index", x, mask[:2], [torch.tensor([3, 0])], 7)
call("_unsafe_masked_index_put_accumulate", x, mask[:2], [torch.tensor([3, 3])], y[:2])

for name in ("dim", "numel", "storage_offset", "is_contiguous", "is_pinned"):
    call(name, x.t())
call("is_contiguous.memory_format", images.contiguous(memory_format=torch.channels_last), torch.channels_last)
call("can_cast", torch.float32, torch.int32)
call("can_cast", torch.int64, torch.float16)

call("_fft_c2c.out", z, [0, 1], 1, True, out=out(torch.complex64))
call("_fft_c2r.out", z, [1], 2, 11, out=out())
call("_fft_r2c.out", x, [1], 0, True, out=out(torch.complex64))
call("_linalg_eigvals", square.triu())
call("linalg_eigvals.out", square.triu(), out=out(torch.complex64))
call("linalg_lu_factor", square)
call("linalg_lu_factor.out", square, LU=out(), pivots=out(torch.int32))
call("cholesky_inverse", square.tril())
call("cholesky_inverse.out", square.triu(), True, out=out())

for rank, data in enumerate((lines, images, volumes), start=1):
    weight = torch.randn(3, 3, *[2] * rank)
    call(f"conv{rank}d", data, weight, unit(3), [2] * rank, [1] * rank)
    call(f"conv{rank}d.padding", data, torch.randn(3, 3, *[3] * rank), None, [1] * rank, "same")
    call(f"conv_transpose{rank}d" + ".input" * (rank > 1), data, weight, unit(3), [2] * rank)
geometry = [2, 2], [1, 1], [1, 1], False, [0, 0], 1
call("convolution", images, torch.randn(4, 3, 3, 3), unit(4), *geometry)
call("convolution_backward", torch.randn(2, 4, 5, 4), images, torch.randn(4, 3, 3, 3), [4], *geometry, [True] * 3)
call("adaptive_avg_pool1d", lines, [4])
call("avg_pool1d", lines, [3], [2], [1])
pooled, places = torch.nn.functional.max_pool2d_with_indices(images, 2)
call("max_unpool2d", pooled, places, [9, 7])
call("max_unpool2d.out", pooled, places, [9, 7], out=out())
pooled, places = torch.nn.functional.max_pool3d_with_indices(volumes, 2)
call("max_unpool3d", pooled, places, [4, 6, 4], [2] * 3, [0] * 3)
call("max_unpool3d.out", pooled, places, [4, 6, 4], [2] * 3, [0] * 3, out=out())
call("max_pool3d_with_indices_backward", pooled, volumes, [2] * 3, [2] * 3, [0] * 3, [1] * 3, False, places)
call("_upsample_lanczos2d_aa", images, [4, 11], False)
call("_upsample_lanczos2d_aa.out", images, [4, 11], False, out=out())
call("_upsample_lanczos2d_aa.vec", images, None, False, [0.5, 2.0])
call("_upsample_lanczos2d_aa_backward", images, [9, 7], [2, 3, 13, 5], False)
call("_upsample_lanczos2d_aa_backward.grad_input", images, [9, 7], [2, 3, 13, 5], False, grad_input=out())

vectors = [unit(3) for _ in range(4)]
call("rms_norm", x, [6], unit(6), 1e-5)
call("_fused_rms_norm", x, [6], unit(6), 1e-5)
call("_batch_norm_with_update", images, *vectors, 0.1, 1e-5, keep=3)
call("_batch_norm_no_update", images, *vectors, 0.1, 1e-5, keep=1)
saved = {"out": torch.empty_like(images), "save_mean": unit(3), "save_invstd": unit(3), "reserve": out(torch.uint8)}
call("_batch_norm_with_update.out", images, *vectors, 0.1, 1e-5, **saved)
_, mean, invstd = torch.native_batch_norm(images, None, None, None, None, True, 0.1, 1e-5)
statistics = None, None, mean, invstd, True, 1e-5, [True] * 3, out(torch.uint8)
call("batch_norm_backward", torch.randn_like(images), images, unit(3), *statistics)


@check("_fused_rms_norm_backward")
def rms_norm_gradients(operator, device):
    given, weight = x.clone().requires_grad_(), unit(6).requires_grad_()
    rstd = (x.square().mean(1, keepdim=True) + 1e-5).rsqrt()
    want = torch.autograd.grad(torch.rms_norm(given, [6], weight, 1e-5), (given, weight), y)
    assert_same(operator(*carry(jittensor, (y, x, [6], rstd, weight, [True, True]), device)), want)


@check("slice_inverse")
def slice_inverse_gives_the_whole_back(operator, device):
    ours = carry(jittensor, x, device)
    want = overload_of(torch, "slice_inverse")(x[:, 1:5:2], x, 1, 1, 5, 2)
    assert_same(operator(ours[:, 1:5:2], ours, 1, 1, 5, 2), want)


@check("get_device")
def device_index(operator, device):
    assert operator(carry(jittensor, x, device)) == (-1 if device == "cpu" else 0)


@check("_pin_memory")
def pinned_copy(operator, device):
    pinned = operator(carry(jittensor, x.t()))
    assert pinned.is_pinned()
    assert_same(pinned, x.t())


@check("_assert_scalar")
def only_zero_fails(operator, device):
    assert operator(0.5, "unseen") is None
    with pytest.raises(RuntimeError, match="the size is 0"):
        operator(0, "the size is 0")


@check("_print")
def prints_a_line(operator, device):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        operator("{x} %s")
    assert output.getvalue() == "{x} %s\n"
