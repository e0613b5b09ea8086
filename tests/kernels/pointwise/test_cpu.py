"""The pointwise loop and the copy kernels on every kind of layout, beside NumPy, with nothing else written."""

import numpy as np
import pytest
import torch

import jittensor
from jittensor.codegen import loader

SIZES = (1, 2, 3, 5, 16, 17, 49, 64, 67, 131, 600, 1031)


def random_shape(rng):
    while True:
        shape = tuple(rng.choice(SIZES, rng.integers(0, 6)).tolist())
        if np.prod(shape) < 200_000:
            return shape


def random_view(rng, shape, dtype):
    """A backing array, and a view of it that may be permuted, padded and stepped."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    steps = rng.choice([1, 2], len(shape), p=[0.9, 0.1])
    margins = rng.choice([0, 1], len(shape), p=[0.85, 0.15])
    padded = [shape[dim] * steps[dim] + 2 * margins[dim] for dim in order]
    backing = rng.integers(1, 100, int(np.prod(padded)) + 128).astype(dtype)
    window = [slice(m, m + size * step, step) for size, step, m in zip(shape, steps, margins, strict=True)]
    return backing, backing[64:-64].reshape(padded).transpose(np.argsort(order))[(*window, ...)]


def broadcastable(rng, shape):
    return tuple([size if rng.random() < 0.6 else 1 for size in shape[rng.integers(len(shape) + 1) // 2 :]])


def assert_writes(backing, view, write, expected):
    """`write` leaves `expected` in the view, and the rest of the backing array as it was."""
    before = backing.copy()
    write(jittensor.from_numpy(view))
    after = backing.copy()
    backing[:] = before
    view[...] = expected
    np.testing.assert_array_equal(after, backing)


@pytest.mark.parametrize("dtype", ["float32", "int16", "complex128"])
def test_arithmetic_on_any_layout(dtype):
    rng = np.random.default_rng(0)
    for _ in range(250):
        shape = random_shape(rng)
        backing, x = random_view(rng, shape, dtype)
        _, y = random_view(rng, broadcastable(rng, shape), rng.choice([dtype, "uint8"]))
        got, want = [library.from_numpy(y) * library.from_numpy(x) for library in (jittensor, torch)]
        np.testing.assert_array_equal(got.numpy(), y * x)
        assert [got.stride(dim) == want.stride(dim) for dim, size in enumerate(shape) if size > 1].count(False) == 0
        assert_writes(backing, x, lambda tensor, y=y: tensor.mul_(jittensor.from_numpy(y)), x * y)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
def test_copy_and_fill_on_any_layout(dtype):
    rng = np.random.default_rng(1)
    for _ in range(200):
        shape = random_shape(rng)
        backing, x = random_view(rng, shape, dtype)
        source_shape = shape if rng.random() < 0.7 else broadcastable(rng, shape)
        _, y = random_view(rng, source_shape, dtype if rng.random() < 0.8 else "int32")
        assert_writes(backing, x, lambda tensor, y=y: tensor.copy_(jittensor.from_numpy(y)), y)
        assert_writes(backing, x, lambda tensor: tensor.fill_(101), 101)


@pytest.mark.parametrize(
    ("shape", "other"),
    [((40, 64, 49), (64, 1)), ((1031, 3), (3,)), ((1024, 3), (3,)), ((70, 300, 5), (70, 1, 5)), ((2000, 7), (2000, 1))],
)
def test_short_rows(shape, other):
    rng = np.random.default_rng(2)
    backing = rng.random(np.prod(shape) + 64, "float32")
    x, y = backing[:-64].reshape(shape), rng.random(other, "float32")
    assert_writes(backing, x, lambda tensor: tensor.mul_(jittensor.from_numpy(y)), x * y)


def test_a_new_shape_or_broadcast_compiles_nothing(monkeypatch):
    jittensor.ones(4) * jittensor.ones(4)
    x, y = jittensor.ones(3, 5, 7, 2), jittensor.ones(5, 1, 1)
    monkeypatch.setattr(loader, "_object_code", None)
    assert (x * y).tolist() == x.tolist()


def test_the_upper_half_of_uint64_converts():
    assert jittensor.from_numpy(np.array([2**64 - 1], "uint64")).to(jittensor.float64).item() == 2.0**64


def test_a_copy_keeps_the_bits_of_nan():
    bits = np.arange(0x7C01, 0x7C01 + 400, dtype="uint16").reshape(20, 20)
    copied = jittensor.from_numpy(bits.view("float16")).t().contiguous()
    np.testing.assert_array_equal(copied.numpy().view("uint16"), bits.T)


def test_half_precision_takes_a_wide_factor():
    small = jittensor.full((3,), 0.5, dtype=jittensor.float16)
    assert (small * 65536.0).tolist() == (small * jittensor.tensor(65536.0)).tolist() == [32768.0] * 3


BAD_CALLS = {
    "shapes": lambda t: t.ones(2) + t.ones(3),
    "floor_divide by zero": lambda t: t.arange(1, 99) // t.arange(-97, 1),
    "remainder by zero": lambda t: t.arange(3) % 0,
    "fmod by a number that wraps to zero": lambda t: t.arange(3).to(t.uint8).fmod(256),
    "negative power": lambda t: t.arange(3) ** -1,
    "bool difference": lambda t: t.ones(2) - True,
    "bool negation": lambda t: -t.ones(2, dtype=t.bool),
    "float alpha": lambda t: t.add(t.arange(2), t.arange(2), alpha=0.5),
    "fill overflow": lambda t: t.ones(2, dtype=t.float16).masked_fill(t.ones(2, dtype=t.bool), -1e9),
    "bound overflow": lambda t: t.ones(2).clamp(max=1e60),
    "no bounds": lambda t: t.ones(2).clamp(),
    "float mask": lambda t: t.where(t.ones(2), 1, 2),
    "float bits": lambda t: t.ones(2) & t.ones(2),
    "complex order": lambda t: t.ones(2, dtype=t.complex64) < 1,
    "rounding mode": lambda t: t.div(t.ones(2), 2, rounding_mode="up"),
    "narrowing in place": lambda t: t.arange(2).mul_(0.5),
    "negative tolerance": lambda t: t.isclose(t.ones(2), t.ones(2), rtol=-1),
}


@pytest.mark.parametrize("library", [jittensor, torch], ids=["jittensor", "torch"])
@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_calls(name, library):
    with pytest.raises(RuntimeError):
        BAD_CALLS[name](library)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_large_operands_whose_elements_lie_a_few_apart(dtype):
    array = np.random.default_rng(0).integers(-50, 50, (301, 3 * 333)).astype(dtype)
    x = jittensor.from_numpy(array)
    assert np.array_equal((x[:, 1::3] + x[:, :666:2]).numpy(), array[:, 1::3] + array[:, :666:2])
    assert np.array_equal((x[:, 2::3] > x[0, :333]).numpy(), array[:, 2::3] > array[0, :333])
