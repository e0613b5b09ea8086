"""`flex_attention` beside attention that is written out on PyTorch, whose own would take seconds to trace."""

import math

import pytest
import torch

import jittensor
from jittensor.nn.attention.flex_attention import and_masks, create_block_mask, create_mask, flex_attention, or_masks
from tests.compare import assert_same


def operands(*shapes):
    generator = torch.Generator().manual_seed(0)
    theirs = [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]
    return [jittensor.tensor(each.tolist(), requires_grad=True) for each in theirs], theirs


def test_decoding_with_a_sliced_mask():
    (q, k, v), theirs = operands((1, 4, 1, 8), (1, 2, 6, 8), (1, 2, 6, 8))
    whole, position = create_block_mask(lambda b, h, q, k: q >= k, 1, 1, 6, 6), jittensor.tensor([3])
    mask = whole[:, :, position // whole.BLOCK_SIZE[0]]
    with pytest.raises(ValueError, match="made for the lengths"):
        flex_attention(q, k, v, block_mask=mask, enable_gqa=True)
    mask.seq_lengths = (1, 6)
    with pytest.raises(RuntimeError, match="set its mask_mod"):
        flex_attention(q, k, v, block_mask=mask, enable_gqa=True)
    mask.mask_mod = lambda b, h, q, k: whole.mask_mod(b, h, q + position[0], k)
    seen = [each[:, :, :4] for each in theirs]
    want = torch.nn.functional.scaled_dot_product_attention(*seen, enable_gqa=True)
    assert_same(flex_attention(q, k, v, block_mask=mask, enable_gqa=True), want)


def test_scores_and_gradients(request):
    if not request.config.getoption("--full"):
        pytest.skip("needs --full")
    ours, theirs = operands((2, 2, 4, 3), (2, 2, 4, 3), (2, 2, 4, 5), (2, 3))
    mask = create_block_mask(lambda b, h, q, k: q > k, None, None, 4, 4)
    got, lse = flex_attention(
        *ours[:3], lambda s, b, h, q, k: s + ours[3][h].sum() * (q - k + b), mask, return_lse=True
    )
    q, k, v, slopes = theirs
    distance = torch.arange(4)[:, None] - torch.arange(4)
    scores = q @ k.mT / 3**0.5 + slopes.sum(1)[:, None, None] * (distance + torch.arange(2).view(2, 1, 1, 1))
    scores = scores.masked_fill(distance <= 0, -math.inf)[:, :, 1:]
    want = torch.nn.functional.pad(scores.softmax(-1) @ v, (0, 0, 1, 0))
    assert_same([got, lse], [want, torch.nn.functional.pad(scores.logsumexp(-1), (1, 0), value=-math.inf)])
    assert_same(jittensor.autograd.grad(got.square().sum(), ours), torch.autograd.grad(want.square().sum(), theirs))
    both = or_masks(and_masks(mask.mask_mod, lambda b, h, q, k: k > 0), lambda b, h, q, k: q == 0)
    assert create_mask(both, 1, 1, 3, 3).tolist() == [[[[True] * 3, [False] * 3, [False, True, False]]]]
