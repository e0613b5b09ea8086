import math

import numpy as np
import pytest
import torch

import jittensor

LIBRARIES = (jittensor, torch)


@pytest.fixture(autouse=True)
def default_options():
    yield
    for t in LIBRARIES:
        t.set_printoptions(profile="default")
        t.set_default_dtype(t.float32)


def assert_same_text(make):
    assert repr(make(jittensor)) == repr(make(torch))


def draw_array(rng):
    shape = rng.choice([1, 2, 3, 7, 12, 41], size=rng.integers(4))
    scale = 10.0 ** rng.choice([-6, -3, 0, 0, 0, 2, 5, 9])

    def part():
        values = np.array((rng.standard_normal(shape) + rng.choice([0, 5])) * scale)
        values = np.array(values.round()) if rng.random() < 0.3 else values
        special = rng.choice([0.0, -0.0, math.inf, -math.inf, math.nan], size=shape)
        return np.where(rng.random(shape) < rng.choice([0, 0, 0.2, 1]), special, values)

    dtype = rng.choice(["float32", "float32", "float64", "complex64", "int64", "int8", "bool"])
    if dtype == "complex64":
        return np.stack([part(), part()], -1).astype("float32").view(dtype)[..., 0]
    return np.array(part() if "float" in dtype else np.nan_to_num(part(), posinf=9, neginf=-9).astype("int64"), dtype)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"profile": "short"},
        {"sci_mode": True},
        {"sci_mode": False, "precision": 7},
        {"precision": 0, "linewidth": 30},
        {"threshold": 5, "edgeitems": 1, "linewidth": 5},
        {"threshold": 5, "edgeitems": 0},
    ],
    ids=str,
)
def test_random_tensors(options):
    rng = np.random.default_rng(0)
    for t in LIBRARIES:
        t.set_printoptions(**options)
    for _ in range(150):
        array = draw_array(rng)
        assert repr(jittensor.tensor(array)) == repr(torch.tensor(array))


@pytest.mark.parametrize(
    "make",
    [
        lambda t: t.empty(0),
        lambda t: t.empty(2, 0, 3, dtype=t.int64),
        lambda t: t.empty(2, 3, device="meta"),
        lambda t: t.empty(0, device="meta", dtype=t.int64),
        lambda t: t.empty((), device="meta", requires_grad=True),
        lambda t: t.tensor([1.5, 300.25], dtype=t.bfloat16),
        lambda t: t.tensor([1.5, 300.25], dtype=t.float16),
        lambda t: t.tensor([1 + 2j], dtype=t.complex128),
        lambda t: t.tensor([1.0, 2.0], requires_grad=True) * 2,
        lambda t: t.tensor([1.0, 2.0], requires_grad=True).exp()[0],
        lambda t: t.arange(3000).view(30, 100)[3:].t(),
        lambda t: t.nn.Parameter(t.ones(2, 3)),
        lambda t: t.nn.Parameter(t.ones(2), requires_grad=False),
        lambda t: t.ones(2, 2).as_subclass(type("Labelled", (t.Tensor,), {})),
    ],
)
def test_notes(make):
    assert_same_text(make)


@pytest.mark.parametrize("rows", [1, 2])
def test_notes_wrap(rows):
    for length in range(1, 30):
        assert_same_text(lambda t, length=length: t.ones(rows, length, dtype=t.float64, requires_grad=True))


def test_default_dtype_is_not_named():
    for t in LIBRARIES:
        t.set_default_dtype(t.float64)
    for dtype in ("float32", "float64", "complex64", "complex128"):
        assert_same_text(lambda t, dtype=dtype: t.ones(2, dtype=getattr(t, dtype)))


def test_full_profile():
    for t in LIBRARIES:
        t.set_printoptions(profile="full")
    assert_same_text(lambda t: t.arange(1100))


def test_a_summary_reads_only_what_it_shows():
    assert_same_text(lambda t: t.tensor(0.5).expand(10**6, 10**6, 10**6))


@pytest.mark.parametrize("options", [{"precision": -1}, {"edgeitems": 1.5}, {"profile": "long"}])
def test_bad_options_change_nothing(options):
    with pytest.raises(ValueError, match="set_printoptions"):
        jittensor.set_printoptions(linewidth=1, **options)
    assert_same_text(lambda t: t.arange(9))
