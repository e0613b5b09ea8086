"""Attention on sequences of different lengths, windows and pages, against its formula."""

import math
import random

import pytest
import torch

import jittensor as jt
from tests.operators.attention_formula import assert_close, attend_packed, offsets_of, ours, randn

aten = jt.ops.aten
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 3e-3, "bfloat16": 2e-2}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    jt.manual_seed(0)


def check_packed(
    device, queries, keys, left=-1, right=-1, *, used=None, alibi=False, dtype="float32", sizes=(4, 2, 8, 8)
):
    """Two rows before the first sequence and one after the last are in none."""
    heads, shared, features, value_features = sizes
    at_q, at_k = offsets_of(queries, 2), offsets_of(keys, 2)
    shapes = (at_q[-1] + 1, heads, features), (at_k[-1] + 1, shared, features), (at_k[-1] + 1, shared, value_features)
    inputs = [randn(*shape, dtype=dtype) for shape in shapes]
    each = {"slopes": torch.rand(len(queries), heads).double() / 8} if alibi else {}
    want, logsumexp = attend_packed(*inputs, at_q, at_k, used, each, left=left, right=right)
    grad = randn(*want.shape, dtype=dtype).detach()
    operands = [ours(x, device, dtype) for x in inputs]
    got = aten._flash_attention_forward(
        *operands, ours(at_q, device), ours(at_k, device).long(), max(queries), max(keys), 0.0, False, False,
        window_size_left=left, window_size_right=right, seqused_k=used and ours(used, device),
        alibi_slopes=ours(each["slopes"], device) if alibi else None,
    )  # fmt: skip
    assert_close(
        [*got[:2], *jt.autograd.grad(got[0], operands, ours(grad, device, dtype))],
        [want, logsumexp.nan_to_num(neginf=math.inf), *torch.autograd.grad(want, inputs, grad)],
        TOLERANCES[dtype],
    )


def test_any_lengths_and_windows(device, pytestconfig):
    rng = random.Random(0)
    for _ in range(150 if pytestconfig.getoption("--full") else 30 if device == "cpu" else 5):
        count, lengths = rng.randint(1, 4), [0, 1, 2, 5, 16, 17, 63, 64, 65, 97, 200]
        queries, keys = rng.choices(lengths[: rng.choice([3, 11, 11])], k=count), rng.choices(lengths, k=count)
        left, right = rng.choices([-1, -1, 0, 1, 15, 40, 100], k=2)
        used = [rng.randint(0, each) for each in keys] if rng.random() < 0.3 else None
        sizes = (*rng.choice([(1, 1), (2, 1), (4, 2)]), *rng.choices([3, 16, 24], k=2))
        check_packed(device, queries, keys, left, right, used=used, alibi=rng.random() < 0.3, sizes=sizes)
