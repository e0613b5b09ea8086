import math

import numpy as np
import pytest

import jittensor as jt
from jittensor.codegen.cuda.device import compile_to_ptx
from jittensor.kernels import teams
from jittensor.runtime.cuda import launch
from tests.cuda.devices import assert_devices_agree, noise, shifted, with_gradients

# Teams within a warp, of a few warps and of a block; rows that stream, and few that are split; with and without wide
# accesses. Then columns: of one thread, of each number abreast, streaming and split.
ROWS = [(37, 10), (9, 64), (5, 132), (3, 999), (2, 4096), (2, 8196), (2, 50257), (1, 40000)]
COLUMNS = [(3, 3, 50), (2, 13, 5), (3, 70, 3), (2, 100, 9), (2, 300, 33), (1, 1500, 40)]


@pytest.mark.parametrize("shape", ROWS + COLUMNS, ids=str)
@pytest.mark.parametrize("function", [jt.softmax, jt.log_softmax])
def test_every_kind_of_team(function, shape):
    assert_devices_agree(lambda device: with_gradients(lambda x: function(x, 1), noise(shape, device) * 4))


@pytest.mark.parametrize("dtype", [jt.float16, jt.bfloat16, jt.float64])
@pytest.mark.parametrize("shape", [(9, 64), (2, 8200)], ids=str)
def test_other_dtypes(dtype, shape):
    assert_devices_agree(lambda device: with_gradients(lambda x: x.softmax(1), noise(shape, device, dtype)))


def test_columns_whose_offsets_need_64_bits(monkeypatch):
    monkeypatch.setattr(teams, "INT32_LIMIT", 0)
    assert_devices_agree(lambda device: noise((2, 71, 35), device).softmax(1))


def test_half_to_float():
    def run(device):
        return with_gradients(lambda x: jt._softmax(x, 1, True), noise((3, 512), device, jt.float16))

    assert_devices_agree(run)


def test_misaligned_rows_give_the_same_bits():
    x = noise((2, 4096), "cuda")
    assert shifted(x).softmax(1).tolist() == x.softmax(1).tolist()


def test_aligned_rows_move_16_bytes_at_a_time(monkeypatch):
    x = noise((3, 4092), "cuda")
    monkeypatch.setattr(launch, "observers", [(units := []).append])
    x.softmax(1)
    (unit,) = units
    text = compile_to_ptx(unit._replace(gpu=unit.gpu._replace(architecture=90, emulated=False)), "kernel")
    assert (text.count("ld.global.v4"), text.count("st.global.v4")) == (4, 4)


@pytest.mark.parametrize("count", [999, 8196, 50257])
def test_special_values(count):
    def run(device):
        x = noise((6, count), "cpu")
        x[0, :-1], x[1, 1:], x[2], x[3, -1], x[4, -1], x[5, -1] = *[-math.inf] * 3, math.inf, math.nan, 3e38
        return x.to(device).softmax(1), x.to(device).log_softmax(1)

    assert_devices_agree(run)


def test_a_long_sum_does_not_drift():
    x = np.full((1, 1_000_000), -0.7, np.float32)
    x[0, 0] = 0
    powers = np.exp(x.astype(float))
    np.testing.assert_allclose(jt.tensor(x, device="cuda").softmax(1).cpu().numpy(), powers / powers.sum(), rtol=3e-6)
