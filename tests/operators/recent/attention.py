import math
from itertools import pairwise

import torch

import jittensor as jt
from tests.kernels.attention.formula import assert_close, attend_packed, ours, randn
from tests.operators.recent.calls import call, check

aten = jt.ops.aten
Q, K, V = torch.randn(2, 4, 7, 8), torch.randn(2, 2, 9, 8), torch.randn(2, 2, 9, 8)
MASK = torch.randn(7, 9).masked_fill(torch.arange(7)[:, None] == 1, -math.inf)
SAVED = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(Q, K, V, attn_mask=MASK)

call("scaled_dot_product_attention", Q, K, V, MASK, scale=0.3, enable_gqa=True)
call("_safe_softmax", MASK, 1)
call("_scaled_dot_product_attention_math", Q, K, V, MASK, enable_gqa=True)
call("_scaled_dot_product_attention_math", Q, Q, Q, is_causal=True, scale=0.2)
call("_scaled_dot_product_flash_attention_for_cpu", Q, K, V, attn_mask=MASK)
call("_scaled_dot_product_flash_attention_for_cpu", Q, K, V, is_causal=True, scale=0.3)
call("_scaled_dot_product_flash_attention_for_cpu_backward", Q.cos(), Q, K, V, *SAVED, 0.0, False, attn_mask=MASK)

# Two sequences of 7 queries and 9 keys when they are a batch, or three when they are packed.
BATCH, PACKED = ([0, 7, 14], [0, 9, 18]), ([0, 9, 9, 14], [0, 4, 7, 18])


def expected(offsets, dtype="float32", bias=None, **options):
    """Packed query, key and value; the result, which is also taken as its gradient; logsumexp; the gradients."""
    torch.manual_seed(0)
    inputs = [randn(14, 4, 8, dtype=dtype), randn(18, 2, 8, dtype=dtype), randn(18, 2, 8, dtype=dtype)]
    output, logsumexp = attend_packed(*inputs, *offsets, each=None if bias is None else {"bias": bias}, **options)
    grads = torch.autograd.grad(output, inputs + ([] if bias is None else [bias]), output)
    return [x.detach() for x in inputs], output.detach(), logsumexp, grads


def heads_first(x):
    return x.unflatten(0, (2, -1)).transpose(1, 2)


def padded(logsumexp, offsets):
    """As xFormers lays it out."""
    rows = [logsumexp[:, first:end].nan_to_num(neginf=0) for first, end in pairwise(offsets)]
    return torch.stack([torch.nn.functional.pad(x, (0, 32 - x.shape[1]), value=math.inf) for x in rows])


@check("_flash_attention_forward")
def flash(operator, device):
    inputs, output, logsumexp, _ = expected(PACKED, left=3, right=0)
    got = operator(*[ours(x, device) for x in (*inputs, *PACKED)], 9, 11, 0.0, True, False, window_size_left=3)
    assert_close(got[:2], [output, logsumexp.nan_to_num(neginf=math.inf)])


@check("_flash_attention_backward")
def flash_backward(operator, device):
    inputs, output, logsumexp, grads = expected(PACKED, left=3, right=1, scale=0.2)
    saved = [ours(x, device) for x in (output, *inputs, output, logsumexp.nan_to_num(neginf=math.inf), *PACKED)]
    state = jt.zeros(2, dtype=jt.uint64, device=device)
    got = operator(*saved, 9, 11, 0.0, False, state, state[0], scale=0.2, window_size_left=3, window_size_right=1)
    assert_close(got, grads)


@check("_scaled_dot_product_flash_attention")
def flash_heads_first(operator, device):
    inputs, output, logsumexp, _ = expected(BATCH, right=0)
    got = operator(*[ours(heads_first(x), device) for x in inputs], is_causal=True)
    assert_close(got[:2], [heads_first(output), heads_first(logsumexp.T)])
    assert got[4:6] == (7, 9)


@check("_scaled_dot_product_flash_attention_backward")
def flash_heads_first_backward(operator, device):
    inputs, _, _, grads = expected(BATCH, right=0)
    operands = [ours(heads_first(x), device) for x in inputs]
    *saved, state, unused, _ = aten._scaled_dot_product_flash_attention(*operands, is_causal=True)
    for offsets in (saved[2:4], (None, None)):
        got = operator(saved[0], *operands, *saved[:2], *offsets, *saved[4:], 0.0, True, state, unused)
        assert_close(got, map(heads_first, grads))


def quantized(offsets, device):
    """Operands in float8, their descales, and the result."""
    inputs, descales = expected(offsets, "float8_e4m3fn")[0], torch.rand(3, len(offsets[0]) - 1, 2).double() + 0.25
    scaled = [
        x * factors.repeat_interleave(torch.tensor(bounds).diff(), 0).repeat_interleave(x.shape[1] // 2, 1)[..., None]
        for x, factors, bounds in zip(inputs, descales, (*offsets, offsets[1]), strict=True)
    ]
    operands = [ours(x, device).to(jt.float8_e4m3fn) for x in inputs]
    return operands, [ours(x, device) for x in descales], attend_packed(*scaled, *offsets, right=0)[0]


@check("_flash_attention_forward.quantized")
def flash_quantized(operator, device):
    operands, descales, output = quantized(PACKED, device)
    got = operator(*operands, *[ours(x, device) for x in PACKED], 9, 11, 0.0, True, False, *descales)[0]
    assert got.dtype is jt.bfloat16
    assert_close([got], [output], 4e-3)


@check("_scaled_dot_product_flash_attention.quantized")
def flash_heads_first_quantized(operator, device):
    operands, descales, output = quantized(BATCH, device)
    assert_close(operator(*map(heads_first, operands), *descales, is_causal=True)[:1], [heads_first(output)], 4e-3)


@check("_efficient_attention_forward")
def efficient(operator, device):
    for mask_type, used in ((1, None), (2, [3, 0, 8])):
        inputs, output, logsumexp, _ = expected(PACKED, used=used, left=2, right=0, from_end=mask_type == 2)
        given = [*[ours(x[None], device) for x in inputs], None, *[ours(x, device) for x in PACKED]]
        got = operator(*given, 9, None, 0.0, mask_type, True, seqlen_k=used and ours(used, device), window_size=3)
        assert_close(got[:2], [output[None], padded(logsumexp, PACKED[0])])


@check("_efficient_attention_backward")
def efficient_backward(operator, device):
    bias = randn(3, 1, 9, 11)
    inputs, output, logsumexp, grads = expected(PACKED, bias=bias, left=2, right=0)
    seed, batched = jt.zeros((), dtype=jt.int64, device=device), [x[None] for x in (output, *inputs)]
    given = [ours(x, device) for x in (*batched, bias.detach(), output[None], *PACKED)]
    got = operator(*given, 9, 11, ours(padded(logsumexp, PACKED[0]), device), 0.0, seed, seed, 2, True, window_size=3)
    assert_close(got, [*[x[None] for x in grads[:3]], grads[3]])


@check("_scaled_dot_product_efficient_attention", "_scaled_dot_product_efficient_attention_backward")
def efficient_heads_first(_, device):
    bias = randn(2, 4, 7, 9)
    inputs, output, logsumexp, grads = expected(BATCH, bias=bias, right=0, from_end=False)
    operands = [*[ours(heads_first(x), device).requires_grad_() for x in inputs], ours(bias, device)]
    saved = aten._scaled_dot_product_efficient_attention.default(*operands, True, is_causal=True)
    assert_close(saved[:2], [heads_first(output), padded(logsumexp, BATCH[0])])
    want = [*map(heads_first, grads[:3]), grads[3]]
    assert_close(jt.autograd.grad(saved[0], operands, saved[0].detach()), want)
    backward = aten._scaled_dot_product_efficient_attention_backward.default
    assert_close(backward(saved[0], *operands, *saved, 0.0, [True] * 4, True), want)
