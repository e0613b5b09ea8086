from tests.operators.table import T, case

OFFSETS = T(values=[0, 3, 3, 7], dtype="int64")
DTYPES = ("float32", "float64", "float16", "bfloat16", "int64", "bool")

# PyTorch has no derivatives of these on the CPU, so test_nested.py checks ours.
case(
    "_jagged_to_padded_dense_forward",
    lambda t, x, o: t.ops.aten._jagged_to_padded_dense_forward(x, [o], [3], 1.0),
    T(7, 5),
    OFFSETS,
    dtypes=DTYPES,
    grad=0,
)
case(
    "_padded_dense_to_jagged_forward",
    lambda t, x, o: t.ops.aten._padded_dense_to_jagged_forward(x, [o], 7),
    T(3, 5, 2, 3),
    OFFSETS,
    dtypes=DTYPES,
    grad=0,
)
