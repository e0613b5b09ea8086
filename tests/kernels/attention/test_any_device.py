"""Attention on sequences of different lengths, windows and pages, against its formula."""

import math
import random
from functools import partial
from itertools import pairwise

import pytest
import torch

import jittensor as jt
from jittensor.autograd.forward import jvp
from jittensor.nn.attention import bias
from jittensor.nn.attention.varlen import AuxRequest, varlen_attn, varlen_attn_out
from tests.kernels.attention.formula import assert_close, attend_packed, offsets_of, ours, randn

aten = jt.ops.aten
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 3e-3, "bfloat16": 2e-2}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    jt.manual_seed(0)


@pytest.fixture
def cpu_unless_full(device, pytestconfig):
    if device != "cpu" and not pytestconfig.getoption("--full"):
        pytest.skip("the emulator is slow to compile, so this needs --full")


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


@pytest.mark.parametrize("window", [(-1, -1), (-1, 0), (70, 9)])
def test_few_sequences_on_many_threads(window, set_threads):
    set_threads(64)
    check_packed("cpu", [500, 0, 130], [450, 3, 290], *window, alibi=True, sizes=(4, 2, 64, 64))


def test_any_lengths_and_windows(device, pytestconfig):
    rng = random.Random(0)
    for _ in range(150 if pytestconfig.getoption("--full") else 30 if device == "cpu" else 5):
        count, lengths = rng.randint(1, 4), [0, 1, 2, 5, 16, 17, 63, 64, 65, 97, 200]
        queries, keys = rng.choices(lengths[: rng.choice([3, 11, 11])], k=count), rng.choices(lengths, k=count)
        left, right = rng.choices([-1, -1, 0, 1, 15, 40, 100], k=2)
        used = [rng.randint(0, each) for each in keys] if rng.random() < 0.3 else None
        sizes = (*rng.choice([(1, 1), (2, 1), (4, 2)]), *rng.choices([3, 16, 24], k=2))
        check_packed(device, queries, keys, left, right, used=used, alibi=rng.random() < 0.3, sizes=sizes)


@pytest.mark.usefixtures("cpu_unless_full")
def test_the_same_on_other_dtypes(device, pytestconfig):
    for dtype in ("bfloat16", "float16", "float64") if pytestconfig.getoption("--full") else ("bfloat16",):
        check_packed(device, [70, 0, 3, 140], [70, 5, 0, 190], 33, 0, alibi=True, dtype=dtype)


def test_a_few_queries_on_many_keys(device):
    check_packed(device, [1, 0, 2], [700, 9, 1100], 800, 0, used=[650, 0, 1100], alibi=True)


def test_wide_heads(device, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    for dtype in ("float32", "float16"):
        for sizes in ((2, 1, 136, 140), (2, 1, 128, 128), (1, 1, 64, 64)):
            check_packed(device, [70, 9], [80, 3], 20, 3, sizes=sizes, dtype=dtype)
        check_pages(device, [9, 70], 16, 136, dtype)
        check_pages(device, [9, 70], 3, 7, dtype)


def flash(query, key, value, *offsets_and_lengths, dropout_p=0.0, is_causal=False, **options):
    given = offsets_and_lengths or (None, None, 0, 0)
    return aten._flash_attention_forward(query, key, value, *given, dropout_p, is_causal, False, **options)


@pytest.mark.usefixtures("cpu_unless_full")
def test_a_batch_with_used_keys_and_any_strides(device):
    inputs, used, slopes = [randn(2, rows, 2, 8) for rows in (20, 30, 30)], [30, 7], torch.tensor([0.5, 0.125]).double()
    packed = [x.flatten(0, 1) for x in inputs]
    want = attend_packed(*packed, [0, 20, 40], [0, 30, 60], used, slopes=slopes, right=0)[0].view(2, 20, 2, 8)
    operands = [ours(x.permute(3, 2, 0, 1).contiguous(), device).permute(2, 3, 1, 0) for x in inputs]
    got = flash(*operands, is_causal=True, seqused_k=ours(used, device), alibi_slopes=ours(slopes, device))[0]
    grads = jt.autograd.grad(got.square().sum(), operands)
    assert_close([got, *grads], [want, *torch.autograd.grad(want.square().sum(), inputs)])


def check_pages(device, queries, page, features, dtype="float32", with_gradients=True):
    """The sequences share their first page. What they do not use is NaN, or is not a page."""
    used, pages = [5 * page + 1, 2 * page], [[3, 0, 7, 1, 6, 2], [3, 5, -1, 99, -1, -1]]
    inputs = [randn(sum(queries), 4, features), randn(8, page, 2, features), randn(8, page, 2, features)]
    with torch.no_grad():
        for x in inputs[1:]:
            x[4], x[2, 1:] = math.nan, math.nan
    rows = [torch.cat([x[pages[0]].flatten(0, 1)[: used[0]], x[pages[1][:2]].flatten(0, 1)]) for x in inputs[1:]]
    want = attend_packed(inputs[0], *rows, offsets_of(queries), offsets_of(used), left=4 * page, right=0)[0]
    operands = [ours(x, device, dtype) for x in inputs]
    got = varlen_attn(
        *operands, ours(offsets_of(queries), device), None, max(queries), max(used), window_size=(4 * page, 0),
        enable_gqa=True, seqused_k=ours(used, device), block_table=ours(pages, device),
    )  # fmt: skip
    assert_close([got], [want], TOLERANCES[dtype])
    if with_gradients:
        assert_close(jt.autograd.grad(got.sum(), operands), torch.autograd.grad(want.sum(), inputs), TOLERANCES[dtype])


@pytest.mark.parametrize("queries", [[1, 2], [70, 9]])
@pytest.mark.parametrize(("page", "features"), [(5, 7), (32, 8)])
def test_pages(device, queries, page, features):
    check_pages(device, queries, page, features, with_gradients=device == "cpu")


def test_a_nan_stays_in_its_own_sequence(device):
    x, offsets = jt.randn(30, 2, 8, device=device), ours([0, 10, 20, 30], device)
    x[10:20] = math.nan
    assert varlen_attn(x, x, x, offsets, offsets, 10, 10).isnan().any((1, 2)).tolist() == x.isnan().any((1, 2)).tolist()


@pytest.mark.parametrize(("rows", "keys", "offsets"), [(0, 0, [0, 0]), (5, 5, [2]), (5, 0, [0, 0]), (0, 5, [0, 0])])
def test_nothing_to_attend_to(device, rows, keys, offsets):
    inputs = [jt.ones(count, 2, 8, device=device, requires_grad=True) for count in (rows, keys, keys)]
    output = varlen_attn(*inputs, ours(offsets, device), ours(offsets, device), 0, 0)
    for x, like in zip([output, *jt.autograd.grad(output.sum(), inputs)], [inputs[0], *inputs], strict=True):
        assert x.shape == like.shape
        assert not x.any()


@pytest.mark.usefixtures("cpu_unless_full")
def test_every_derivative_uses_the_dropout_of_the_forward_pass(device):
    at_q, at_k = [0, 9, 9, 80], [0, 41, 41, 110]
    given = (ours(at_q, device), ours(at_k, device), 71, 69)

    def dropping(*operands):
        jt.manual_seed(1)
        return flash(*operands, *given, dropout_p=0.25, window_size_left=30, window_size_right=2)

    # Values that are rows of an identity matrix show the weights.
    inputs, identity = [randn(80, 2, 8), randn(110, 1, 8), randn(110, 1, 8)], torch.eye(69)[[*range(41), *range(69)]]
    operands, grad = [ours(x, device) for x in inputs], randn(80, 2, 8).detach()
    shown = torch.from_numpy(dropping(*operands[:2], ours(identity[:, None], device))[0].numpy(force=True) != 0)
    each = {"kept": [shown[first:end].transpose(0, 1) / 0.75 for first, end in pairwise(at_q)]}
    assert shown[50:, :, 40:50].double().mean() == pytest.approx(0.75, abs=0.1)

    def plain(*operands):
        return attend_packed(*operands, at_q, at_k, each=each, left=30, right=2)[0]

    def derivatives(library, output, variables, grad):
        fused, recorded = [library.autograd.grad(output, variables, grad, True, each) for each in (False, True)]
        return [output, *fused, *recorded, *library.autograd.grad(recorded[0].square().sum(), variables)]

    output, logsumexp, state, unused, _ = dropping(*operands)
    want = derivatives(torch, plain(*inputs), inputs, grad)
    assert_close(derivatives(jt, output, operands, ours(grad, device)), want)
    saved = (output, logsumexp, *given, 0.25, False, state, unused)
    got = aten._flash_attention_backward(
        ours(grad, device), *operands, *saved, window_size_left=30, window_size_right=2
    )
    assert_close(got, want[1:4])
    tangent = jvp(lambda *operands: dropping(*operands)[0], operands, operands)[1]
    assert_close(tangent, [torch.autograd.functional.jvp(plain, tuple(inputs), tuple(inputs))[1]])


def test_one_split_gives_a_sequence_the_same_bits_in_any_batch(device):
    query, key = jt.randn(21, 2, 8, device=device), jt.randn(90, 2, 8, device=device)
    alone = varlen_attn(query[:1], key, key, ours([0, 1], device), ours([0, 60], device), 1, 60, num_splits=1)
    batched = varlen_attn(query, key, key, ours([0, 1, 21], device), ours([0, 60, 90], device), 20, 60, num_splits=1)
    assert jt.equal(alone, batched[:1])


BAD_DATA = [
    ({"cu_seq_q": [0, 7, 5]}, "query offsets of sequence 1"),
    ({"cu_seq_q": [-1, 5, 10]}, "query offsets of sequence 0"),
    ({"cu_seq_k": [0, 5, 11]}, "key offsets of sequence 1"),
    ({"cu_seq_q": [0, 1, 10]}, "sequence 1 has more queries than the stated maximum, 8"),
    ({"cu_seq_k": [0, 9, 10]}, "sequence 0 has more keys than the stated maximum, 8"),
    ({"seqused_k": [5, 6]}, "keys that sequence 1 uses"),
    ({"seqused_k": [-1, 5]}, "keys that sequence 0 uses"),
    ({"block_table": [[0], [1]]}, "keys that sequence . uses"),
    ({"block_table": [[0, 1], [2, 3]]}, "block table of sequence 1"),
    ({"block_table": [[0, -1], [2, 1]]}, "block table of sequence 0"),
    ({"cu_seq_k": [0, 10]}, "key offsets must have a length of 3"),
    ({"cu_seq_q": []}, "are empty"),
    ({"seqused_k": [[1, 1]]}, "must be 1-D"),
]


@pytest.mark.parametrize(("given", "message"), BAD_DATA)
def test_bad_offsets_counts_and_pages(device, given, message):
    query = jt.ones(10, 2, 8, device=device)
    key = jt.ones(3, 4, 2, 8, device=device) if "block_table" in given else query
    given = {name: ours(x, device) for name, x in {"cu_seq_q": [0, 5, 10], "cu_seq_k": [0, 5, 10], **given}.items()}
    with pytest.raises(RuntimeError, match=f"attention.*{message}"):
        varlen_attn(query, key, key, max_q=8, max_k=8, **given).cpu()


def test_bad_options():
    x, offsets = jt.ones(2, 5, 2, 8), jt.tensor([0, 5])
    efficient = partial(aten._efficient_attention_forward, x, x, x, None, None, None, None, None, 0.0)
    for message, call in {
        "return_debug_mask": lambda: aten._scaled_dot_product_flash_attention(x, x, x, return_debug_mask=True),
        "must be 3-D": lambda: flash(x, x, x, offsets, offsets, 5, 5),
        "or for neither": lambda: flash(x[0], x[0], x[0], offsets, None, 5, 5),
        "int32 or int64": lambda: flash(x[0], x[0], x[0], offsets.float(), offsets, 5, 5),
        "must not be negative": lambda: flash(x[0], x[0], x[0], offsets, offsets, -1, 5),
        "2 sequences of queries, but 1": lambda: flash(x, x[:1], x[:1]),
        "must divide": lambda: flash(x[:, :, :1], x, x),
        "alibi_slopes": lambda: flash(x, x, x, alibi_slopes=jt.ones(3)),
        "between 0 and 1": lambda: flash(x, x, x, dropout_p=1.5),
        "custom_mask_type must be": lambda: efficient(3),
        "needs a causal": lambda: efficient(0, window_size=2),
        "no dropout": lambda: aten._scaled_dot_product_flash_attention_for_cpu(x, x, x, 0.5),
        "float8_e4m3fn": lambda: aten._scaled_dot_product_flash_attention.quantized(x, x, x, None, None, None),
        "each descale": lambda: aten._scaled_dot_product_flash_attention.quantized(*[x.half()] * 3, x, None, None),
    }.items():
        with pytest.raises(RuntimeError, match=f"attention.*{message}"):
            call()


def test_shapes_and_dtypes_are_those_of_pytorch_on_the_meta_device():
    def results(t):
        x, offsets = t.empty(2, 40, 3, 8, dtype=t.float16, device="meta"), t.empty(4, dtype=t.int32, device="meta")
        ops, one, packed = t.ops.aten, x[:1], (offsets, offsets, 33, 20, 0.1)
        found = [
            *ops._flash_attention_forward(x, x, x, None, None, 40, 40, 0.0, True, False),
            *ops._flash_attention_forward(x[0], x[0], x[0], *packed, True, False),
            *ops._efficient_attention_forward(one, one, one, None, *packed, 1, True),
            *ops._efficient_attention_forward(x, x, x, None, None, None, None, None, 0.0, 0),
            *ops._scaled_dot_product_efficient_attention(x, x, x, None, True),
            *ops._scaled_dot_product_flash_attention_for_cpu(x, x, x),
            *(flashed := ops._scaled_dot_product_flash_attention(x, x, x))[:2],
            *flashed[4:],
        ]
        return [x if isinstance(x, int) else (tuple(x.shape), str(x.dtype)) for x in found]

    assert results(jt) == results(torch)


@pytest.mark.parametrize("shapes", [[(2, 4, 5, 8), (2, 2, 9, 8)], [(2, 9, 8), (2, 5, 8)], [(3, 2, 2, 5, 8), (1, 9, 8)]])
@pytest.mark.parametrize("name", ["causal_lower_right", "causal_upper_left"])
def test_causal_biases(device, name, shapes):
    (query, key), sizes = [randn(*shape) for shape in shapes], [shape[-2] for shape in shapes]
    is_seen = torch.ones(sizes).tril(sizes[1] - sizes[0] if name == "causal_lower_right" else 0).bool()
    want = torch.nn.functional.scaled_dot_product_attention(query, key, key, is_seen, enable_gqa=True)
    operands, mask = [ours(x, device) for x in (query, key, key)], getattr(bias, name)(*sizes)
    with jt.nn.attention.sdpa_kernel(jt.nn.attention.SDPBackend.MATH):
        assert_close([jt.nn.functional.scaled_dot_product_attention(*operands, mask, enable_gqa=True)], [want])
    assert repr(mask) == repr(is_seen)
    with pytest.raises(ValueError, match="is_causal"):
        jt.nn.functional.scaled_dot_product_attention(*operands, mask, is_causal=True)


def test_varlen_attn_writes_to_out_and_gives_the_logsumexp(device):
    x, offsets, out = randn(20, 2, 8).detach(), [0, 8, 20], jt.empty(20, 2, 8, device=device)
    operands = [ours(each, device) for each in (x, x, x, offsets, offsets)]
    got = varlen_attn_out(out, *operands, 12, 12, scale=0.2, return_aux=AuxRequest(lse=True))
    assert got[0] is out
    assert_close(got, attend_packed(x, x, x, offsets, offsets, scale=0.2))
