from typing import Any

from bench.entries import T, entry

NAME = "nn.functional.scaled_dot_product_attention"
HEADS, SHARED = T(2, 8, 384, 64), T(2, 2, 384, 64)


def multi_head(t: Any, x: Any, in_weight: Any, in_bias: Any, out_weight: Any, out_bias: Any) -> Any:
    layer = 256, 4, in_weight, in_bias, None, None, False, 0.0, out_weight, out_bias
    return t.nn.functional.multi_head_attention_forward(x, x, x, *layer)


entry(NAME, HEADS, HEADS, HEADS)
entry(f"{NAME}.causal", HEADS, HEADS, HEADS, is_causal=True)
entry(f"{NAME}.padded", HEADS, HEADS, HEADS, T(2, 1, 1, 384, low=-0.2, dtype="bool"))
entry(f"{NAME}.masked", HEADS, HEADS, HEADS, T(384, 384, dtype="bool"))
entry(f"{NAME}.bias", HEADS, HEADS, HEADS, T(8, 384, 384))
entry(f"{NAME}.dropout", HEADS, HEADS, HEADS, dropout_p=0.1, is_causal=True)
entry(f"{NAME}.gqa", HEADS, SHARED, SHARED, is_causal=True, enable_gqa=True)
entry(
    "nn.functional.multi_head_attention_forward",
    *(T(256, 4, 256), T(768, 256, low=-0.1, high=0.1), T(768), T(256, 256, low=-0.1, high=0.1), T(256)),
    call=multi_head,
)
