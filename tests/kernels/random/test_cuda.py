"""A seed gives the CPU's numbers on CUDA, bit for bit."""

import math
import re

import pytest

import jittensor as jt
from jittensor.codegen.cuda.device import compile_to_ptx
from jittensor.core import state
from jittensor.runtime.cuda import launch
from tests.kernels.index.test_cuda import shifted

FLOATS = [jt.float32, jt.float64, jt.float16, jt.bfloat16]
INEXACT = [*FLOATS, jt.complex64, jt.complex128]
ORDERED = [*FLOATS, jt.int64, jt.int32, jt.int16, jt.int8, jt.uint8, jt.bool]
SAMPLERS = {
    "uniform": (lambda x: x.uniform_(-1, 3), INEXACT),
    "normal": (lambda x: x.normal_(1, 2), INEXACT),
    "exponential": (lambda x: x.exponential_(3), FLOATS),
    "bernoulli": (lambda x: x.bernoulli_(0.3), ORDERED),
    "integers": (lambda x: x.random_(), ORDERED),
    "bernoulli of each": (lambda x: x.uniform_().bernoulli(), FLOATS),
    "dropout": (lambda x: jt.nn.functional.dropout(x.normal_(), 0.3), INEXACT),
    "dropout mask": (lambda x: jt.native_dropout(x.normal_(), 0.3, True)[1], FLOATS),
    "unaligned dropout": (lambda x: jt.nn.functional.dropout(shifted(x.normal_()), 0.3), FLOATS),
    "multinomial": (lambda x: x.exponential_().multinomial(90, True), FLOATS),
    "multinomial without replacement": (lambda x: x.exponential_().multinomial(9), FLOATS),
}


def assert_same_draws(draw):
    """The draws that follow must agree too."""
    results = []
    for device in ("cuda", "cpu"):
        jt.manual_seed(0xFEDCBA9876543210)
        drawn = draw(device).cpu().contiguous().flatten()
        results.append((drawn.view(jt.uint8).numpy().tobytes(), jt.rand(2, device=device).tolist()))
    assert results[0] == results[1]


@pytest.mark.parametrize(("name", "dtype"), [(name, each) for name, (_, kinds) in SAMPLERS.items() for each in kinds])
def test_every_sampler(name, dtype):
    assert_same_draws(lambda device: SAMPLERS[name][0](jt.empty(13, 77, dtype=dtype, device=device)))


@pytest.mark.parametrize("name", SAMPLERS)
def test_strides_change_no_number(name):
    assert_same_draws(lambda device: SAMPLERS[name][0](jt.empty(77, 26, device=device)[:, ::2].t()))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 33, 50_000])
def test_randperm(count):
    assert_same_draws(lambda device: jt.stack([jt.randperm(count, device=device) for _ in range(4)]))


def test_multinomial_of_a_long_row():
    assert_same_draws(lambda device: (jt.rand(50_000, device=device) - 0.5).relu().multinomial(500, True))


@pytest.mark.parametrize("weights", [[1, -1.0], [1, math.nan], [1, math.inf], [0, 0.0]])
@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_refuses_invalid_probabilities(weights, replacement):
    with pytest.raises(RuntimeError, match="the probabilities"):
        jt.multinomial(jt.tensor([[1.0, 1.0], weights], device="cuda"), 2, replacement).cpu()


@pytest.mark.parametrize("dtype", [jt.float32, jt.float64])
def test_a_device_rounds_as_the_cpu_does(dtype, monkeypatch):
    """The assembler may fuse a product and a sum unless they name their rounding."""
    units = []
    monkeypatch.setattr(launch, "observers", [units.append])
    state.invalidate_plans()
    jt.empty(5, dtype=dtype, device="cuda").uniform_().normal_().exponential_()
    assert len(units) == 3
    for unit in units:
        ptx = compile_to_ptx(unit._replace(gpu=unit.gpu._replace(architecture=90, emulated=False)), "sampler")
        modifiers = re.findall(r"\b(?:add|sub|mul|fma|div|rcp|sqrt)([.\w]*)\.f(?:32|64)\b", ptx)
        assert set(modifiers) == {".rn"}


def test_dropout_takes_only_the_counters_of_its_mask():
    def following(draw):
        jt.manual_seed(1)
        draw(jt.ones(100, device="cuda"))
        return jt.rand(2, device="cuda").tolist()

    assert following(jt.nn.functional.dropout) == following(jt.Tensor.bernoulli_)
