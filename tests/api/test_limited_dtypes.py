"""complex32 and the float8 types: conversions, data movement and pointwise operators."""

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same, short

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf")


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("name", FLOAT8)
def test_float8_conversions_have_pytorchs_bits(name, place):
    # Every value of the top 16 bits and its neighbours, which holds every tie.
    singles = (np.arange(1 << 16, dtype=np.int64)[:, None] << 16) + [-1, 0, 1]
    singles, codes = singles.astype(np.uint32).view(np.float32).ravel(), np.arange(256, dtype=np.uint8)

    def convert(t, device):
        dtype = getattr(t, name)
        encoded, decoded = t.from_numpy(singles).to(device).to(dtype), t.from_numpy(codes).to(device).view(dtype)
        return encoded.view(t.uint8).cpu().numpy(), decoded.float().cpu().numpy(), decoded[77].item(), decoded.tolist()

    for got, want in zip(convert(jittensor, place), convert(torch, "cpu"), strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", [*FLOAT8, "complex32"])
def test_limits_printing_and_exchange(name):
    ours, theirs = (t.tensor([0.5, 2, 3.5]).to(getattr(t, name)) for t in (jittensor, torch))
    # PyTorch's eps for e5m2fnuz is that of three bits of fraction, though it has two.
    for field in ("min", "max", "tiny", "bits", *["eps"] * (name != "float8_e5m2fnuz")):
        assert getattr(jittensor.finfo(ours.dtype), field) == getattr(torch.finfo(theirs.dtype), field)
    assert repr(ours) == repr(theirs)
    assert torch.from_dlpack(ours).dtype is theirs.dtype and jittensor.from_dlpack(theirs).dtype is ours.dtype
    assert jittensor.cat([ours, ours.flip(0)])[[0, 3]].tolist() == theirs.tolist()[::2]
    assert jittensor.full((2,), 2, dtype=ours.dtype).tolist() == [2, 2]
    with pytest.raises(NotImplementedError, match=f"^cumsum: not implemented for {name}"):
        ours.cumsum(0)
    with pytest.raises(TypeError, match=f"NumPy has no {name}"):
        ours.numpy()


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_complex32(place):
    def compute(t, device):
        x = t.linspace(-2, 2, 70, device=device).half().requires_grad_()
        z = t.complex(x, x.flip(0))
        results = [z, t.view_as_complex(x.view(35, 2)), z * z + 1j, x * 1j, z.conj().clone(), z + x.float(), z.abs()]
        results += t.autograd.grad((z * z).imag.sum(), x)
        return [short(each.dtype) for each in results], [each.cfloat() for each in results]

    assert_same(compute(jittensor, place), compute(torch, "cpu"), precision="float16")
