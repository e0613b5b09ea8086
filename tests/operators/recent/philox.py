"""The stateless generators, beside their formulas: PyTorch has kernels for them on CUDA alone."""

import cmath
import math

import numpy as np
import pytest

import jittensor as jt
from tests.operators.recent.calls import check

WORD = 2**32 - 1
# The last one's counters wrap round.
KEYS = [[42, 0], [2**63 + 5, 2**32 - 2], [2**64 - 1, 2**64 - 3]]


def philox(counter, key):
    """Philox4x32-10 of four words under two, from the paper."""
    (a, b, c, d), (first, second) = counter, key
    for _ in range(10):
        left, right = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = right >> 32 ^ b ^ first, right & WORD, left >> 32 ^ d ^ second, left & WORD
        first, second = first + 0x9E3779B9 & WORD, second + 0xBB67AE85 & WORD
    return a, b, c, d


def words(key, position):
    seed, counter = key[0], (key[1] + position) % 2**64
    return philox((counter & WORD, counter >> 32, 0, 0), (seed & WORD, seed >> 32))


def derived(key, position):
    a, b, c, d = words(key, position)
    return [a | b << 32, c | d << 32]


def units(four, dtype):
    if dtype is jt.float64:
        return [(high << 32 | low) % 2**53 / 2**53 for high, low in (four[:2], four[2:])]
    steps = round(2 / jt.finfo(dtype).eps)
    return [word % steps / steps for word in four]


def normals(four, dtype):
    if dtype is jt.float64:
        opened = [((high << 32 | low) + 0.5) / 2**64 for high, low in (four[:2], four[2:])]
    else:
        opened = [float((np.float32(word) + np.float32(0.5)) / 2**32) for word in four]
    pairs = zip(opened[::2], opened[1::2], strict=True)
    # Whole quarters of a turn are taken apart, since 2 * pi * v would lose more than the kernel does.
    points = [
        cmath.rect(math.sqrt(-2 * math.log(u)), math.tau * math.remainder(v, 0.25)) * 1j ** round(4 * v)
        for u, v in pairs
    ]
    return [part for point in points for part in (point.real, point.imag)]


def stream(sampler, key, count, dtype):
    return np.array([x for position in range(count) for x in sampler(words(key, position), dtype)][:count])


def keys_on(device, keys=KEYS):
    return jt.from_numpy(np.array(keys, np.uint64)).to(device)


@check("_philox_key_split")
def splits(operator, device):
    # Random123's known answers: for zeros, for ones, and for the digits of pi.
    assert philox([WORD] * 4, [WORD] * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    pi = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(*pi) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)
    assert operator(keys_on(device, [0, 0]), 1).tolist() == [[0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C]]
    assert operator(keys_on(device), 5).tolist() == [[derived(key, n) for key in KEYS] for n in range(5)]
    assert operator(keys_on(device)[:0], 4).shape == (4, 0, 2)
    with pytest.raises(RuntimeError, match="num_splits must be positive"):
        operator(keys_on(device), 0)


@check("_philox_key_fold_in")
def folds(operator, device):
    for data in (0, 4, 2**40, -1):
        assert operator(keys_on(device)[::2], data).tolist() == [derived(key, data) for key in KEYS[::2]]
    with pytest.raises(RuntimeError, match="_philox_key_fold_in: key must have dtype uint64"):
        operator(jt.zeros(2, dtype=jt.int64, device=device), 0)


def assert_fills(operator, device, dtype, sampler, parameters, shift, scale):
    def assert_is(got, want):
        allowed = 4 * scale * jt.finfo(dtype).eps
        np.testing.assert_allclose(got.cpu().double().numpy(), shift + scale * np.array(want), allowed, allowed)

    def filled(shape, key):
        return operator(jt.empty(shape[::-1], dtype=dtype, device=device).permute(2, 1, 0), key, *parameters)

    keys = keys_on(device)
    assert_is(filled((3, 5, 9), keys[2]), stream(sampler, KEYS[2], 135, dtype).reshape(3, 5, 9))
    slices = [stream(sampler, key, 70, dtype).reshape(2, 35) for key in KEYS]
    assert_is(filled((3, 2, 35), keys.view(3, 1, 1, 2)), slices)
    # A dimension that is broadcast before the keys' own repeats their numbers.
    assert_is(filled((2, 3, 3), keys.view(1, 3, 1, 2)), [[stream(sampler, key, 3, dtype) for key in KEYS]] * 2)


@check("_philox_uniform_")
def uniform(operator, device, dtype=jt.float32):
    assert_fills(operator, device, dtype, units, (-1.0, 3.0), -1, 4)
    exact = operator(jt.empty(21, dtype=dtype, device=device), keys_on(device)[0])
    assert exact.tolist() == stream(units, KEYS[0], 21, dtype).tolist()


@check("_philox_normal_")
def normal(operator, device, dtype=jt.float32):
    assert_fills(operator, device, dtype, normals, (1.5, 2.0), 1.5, 2)
