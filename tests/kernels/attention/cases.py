import math

from tests.operators.table import T, case


def attention(name, query, key, value, *mask, grad=2, **options):
    def function(t, *operands):
        if t.__name__ != "torch":
            return t.nn.functional.scaled_dot_product_attention(*operands, **options)
        # PyTorch's fused kernel has no second derivative.
        with t.nn.attention.sdpa_kernel(t.nn.attention.SDPBackend.MATH):
            return t.nn.functional.scaled_dot_product_attention(*operands, **options)

    operands = [T(*shape, low=-1.0, high=1.0) for shape in (query, key, value)]
    case(f"attention_{name}", function, *operands, *mask, grad=grad, tolerance=4)


attention("plain", (2, 3, 7, 8), (2, 3, 9, 8), (2, 3, 9, 5))
attention("unbatched", (7, 4), (5, 4), (5, 4), scale=0.3)
attention("broadcast", (2, 1, 3, 6, 4), (2, 1, 5, 4), (3, 5, 2))
attention("blocks", (2, 70, 19), (2, 203, 19), (2, 203, 67), grad=1)
attention("causal", (2, 203, 32), (2, 203, 32), (2, 203, 16), is_causal=True, grad=1)
attention("causal_more_keys", (1, 21, 4), (1, 50, 4), (1, 50, 4), is_causal=True)
attention("causal_more_queries", (1, 90, 4), (1, 21, 4), (1, 21, 4), is_causal=True)
attention("bool_mask", (2, 2, 70, 8), (2, 2, 101, 8), (2, 2, 101, 8), T(70, 101, dtype="bool"), grad=1)
attention("padding_mask", (2, 2, 7, 8), (2, 2, 9, 8), (2, 2, 9, 8), T(2, 1, 1, 9, dtype="bool"))
attention("hidden_rows", (2, 20, 8), (2, 9, 8), (2, 9, 8), T(20, 1, dtype="bool"))
attention("infinite_mask", (2, 4), (2, 4), (2, 4), T(values=[[0.0, -math.inf], [-math.inf] * 2], constant=True))
attention("learned_mask", (2, 2, 7, 8), (2, 2, 9, 8), (2, 2, 9, 8), T(2, 7, 9))
attention("shared_heads", (2, 6, 7, 8), (2, 2, 9, 8), (2, 2, 9, 4), enable_gqa=True, is_causal=True)
attention("unequally_shared_heads", (6, 7, 8), (2, 9, 8), (3, 9, 4), enable_gqa=True)
attention("one_query", (2, 4, 1, 40), (2, 2, 131, 40), (2, 2, 131, 19), T(2, 1, 1, 131, dtype="bool"), enable_gqa=True)
attention("two_causal_queries", (3, 2, 8), (3, 5, 8), (3, 5, 8), is_causal=True)
attention("all_dropped", (2, 7, 4), (2, 9, 4), (2, 9, 3), dropout_p=1.0)
attention("all_dropped_under_a_learned_mask", (2, 7, 4), (2, 9, 4), (2, 9, 3), T(7, 9), dropout_p=1.0)
attention("no_keys", (2, 7, 4), (2, 0, 4), (2, 0, 3))


def in_a_window(t, query, key, value):
    """Each query sees the key at its place from the end, and three before."""
    if t.__name__ != "torch":
        return t.ops.aten._flash_attention_forward(
            query, key, value, None, None, 0, 0, 0.0, True, False, window_size_left=3
        )[0]
    shift = key.shape[1] - query.shape[1]
    mask = t.ones(query.shape[1], key.shape[1], dtype=t.bool, device=query.device).tril(shift).triu(shift - 3)
    with t.nn.attention.sdpa_kernel(t.nn.attention.SDPBackend.MATH):
        operands = [x.transpose(1, 2) for x in (query, key, value)]
        return t.nn.functional.scaled_dot_product_attention(*operands, mask, enable_gqa=True).transpose(1, 2)


for rows in (1, 7):
    shapes = (2, rows, 4, 8), (2, 9, 2, 8), (2, 9, 2, 8)
    case(f"attention_window_{rows}", in_a_window, *[T(*shape, low=-1.0, high=1.0) for shape in shapes], tolerance=4)

case("_safe_softmax", lambda t, x: t._safe_softmax(x, 1), T(3, 20, 2))
case(
    "_safe_softmax_hidden_rows",
    lambda t, x, mask: t._safe_softmax(x + mask, -1),
    T(3, 2),
    T(values=[[0.0, -math.inf], [-math.inf] * 2, [0.0, 0.0]], constant=True),
)
case(
    "attention_math",
    lambda t, *operands: t.ops.aten._scaled_dot_product_attention_math(*operands, enable_gqa=True),
    *[T(*shape, low=-1.0, high=1.0) for shape in ((4, 7, 8), (2, 9, 8), (2, 9, 3), (7, 9))],
    tolerance=4,
)
