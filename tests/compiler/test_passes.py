"""What is removed, fused and kept between replays. Each function is also compared with its eager self."""

import math

import pytest

import jittensor as jt
from jittensor import nn
from jittensor.codegen import loader
from jittensor.nn import functional as F
from tests.compiler.twins import compare


def explained(function, *shapes):
    def run(compile):
        f = compile(function)
        for _ in range(3):
            yield f(*map(jt.randn, shapes))

    with jt.no_grad():
        compare(run, traces=1)
        return jt.compiler.explain(function, *map(jt.randn, shapes))


def in_place_chain(x, y):
    z = x * 2
    z += y
    return z.relu_()


def repeats_and_wastes(x):
    x.cumsum(0)
    return x.softmax(0) + x.softmax(0)


def rotated(x, cos):
    first, second = (x * 2).chunk(2, -1)
    return first * cos - second


@pytest.mark.parametrize(
    ("function", "shapes", "launches"),
    [
        (lambda x, y: jt.where(x > y, x.exp(), y).double(), [(9, 37), (37,)], 1),
        (in_place_chain, [(9, 37), (9, 1)], 1),
        (rotated, [(9, 74), (37,)], 1),
        (repeats_and_wastes, [(9, 37)], 2),
        (lambda x, y: x * y.exp(), [(9, 37), (37,)], 2),  # fused, it would take each exponential nine times
        (lambda x, y: (x - y).square().sum(1), [(9, 370), (9, 370)], 1),
        (lambda x, y: (x > y).sum(0), [(9, 370), (9, 370)], 1),
        (lambda x, w, r: F.gelu(x @ w) + r, [(50, 40), (40, 70), (50, 70)], 1),
        (lambda x, w, r: F.linear(x, w).relu() * r, [(1, 64), (70, 64), (70,)], 1),
        (lambda x, w: (x @ w).tanh(), [(3, 50, 600), (3, 600, 300)], 1),
        (lambda x, w: ((y := x @ w), y > 0), [(50, 40), (40, 70)], 1),
    ],
)
def test_launches(function, shapes, launches):
    assert explained(function, *shapes).launch_count == launches


@pytest.mark.parametrize("layout", [jt.contiguous_format, jt.channels_last])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Conv2d(32, 40, 3, padding=1),
        lambda: nn.Conv2d(32, 40, 1, stride=2),
        lambda: nn.Conv2d(32, 64, 3, groups=32),
        lambda: nn.ConvTranspose2d(32, 6, 3, stride=2, groups=2),
    ],
)
def test_a_convolution_takes_its_norm_and_activation(make, layout):
    def run(compile):
        convolution = make()
        model = nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))
        compiled.append(compile(model.to(memory_format=layout).eval()))
        for corner in (0.0, 1.0, math.inf):  # an infinity makes Winograd's algorithm start again
            x = jt.randn(2, 32, 19, 23).contiguous(memory_format=layout)
            x[0, 0, 0, 0] = corner
            yield compiled[-1](x)
        fusions[:] = jt.compiler.explain(compiled[-1], x).fusions

    compiled, fusions = [], []
    with jt.no_grad():
        compare(run, traces=1)
    assert fusions and set(fusions) == {"convolution, native_batch_norm, relu_"}


def test_weights_are_packed_once():
    steps = explained(nn.Linear(600, 70), (50, 600)).steps
    assert steps == ["linear: pack_panels  # only when a weight has changed", "linear: multiply_blocks"]


def test_the_arena_reuses_memory():
    def f(x):
        for _ in range(20):
            x = x.softmax(0)
        return x

    assert 2 * 4000 <= explained(f, (1000,)).arena_bytes < 3 * 4000


def test_a_kernels_error_comes_from_a_replay_even_if_its_result_is_unused():
    f = jt.compile(lambda x, index: (x.index_select(0, index), x + 1)[1], fullgraph=True)
    for _ in range(2):
        assert f(jt.ones(3), jt.tensor([2])).tolist() == [2, 2, 2]
        with pytest.raises(IndexError, match=r"index_select.*3"):
            f(jt.ones(3), jt.tensor([3]))


def test_new_sizes_need_no_new_machine_code():
    layer = nn.TransformerEncoderLayer(32, 2, 64, activation="gelu", batch_first=True)
    optimizer = jt.optim.AdamW(layer.parameters())

    @jt.compile(fullgraph=True)
    def step(x):
        optimizer.zero_grad()
        layer(x).square().mean().backward()
        optimizer.step()

    for _ in range(3):
        step(jt.randn(4, 20, 32))
    loaded = len(loader._addresses)
    for batch, length in [(3, 17), (5, 24), (2, 61)] * 2:
        step(jt.randn(batch, length, 32))
    assert len(loader._addresses) == loaded
