from tests.operators.table import FLOATS, T, case

ACTIVATIONS = ("float32", "bfloat16", "float16")


def signed(*shape):
    return T(*shape, low=-128, high=128, dtype="int8")


def int8_mm(t, x, weight, scales):
    return t._weight_int8pack_mm(x.contiguous(), weight.contiguous(), scales.contiguous())


def int4_mm(t, x, codes, scales_and_zeros):
    packed = t._convert_weight_to_int4pack_for_cpu(codes.contiguous(), 2)
    return t._weight_int4pack_mm_for_cpu(x.contiguous(), packed, 32, scales_and_zeros.contiguous())


case("_int_mm", lambda t, a, b: t._int_mm(a.contiguous(), b.contiguous()), signed(9, 37), signed(37, 70), grad=0,
     dtypes=("int8",))  # fmt: skip
for rows in (1, 40):
    case(f"_weight_int8pack_mm of {rows}", int8_mm, T(rows, 48), signed(70, 48), T(70, low=0, high=0.002),
         dtypes=ACTIVATIONS[: 3 if rows == 1 else 1], grad=0)  # fmt: skip
    case(f"_weight_int4pack_mm_for_cpu of {rows}", int4_mm, T(rows, 64), T(80, 64, low=0, high=16, dtype="int32"),
         T(2, 80, 2, low=-0.03, high=0.03), dtypes=ACTIVATIONS[: 3 if rows == 1 else 1], grad=0)  # fmt: skip


def pairs_linear(t, x, weight, bias):
    """PyTorch has this product only on CUDA, so it multiplies by the dense matrix."""
    weight = weight * t.tensor([1, 0, 0, 1, 0, 1, 1, 0], dtype=x.dtype, device=x.device).repeat(5)
    if t.__name__ == "torch":
        return t.nn.functional.linear(x, weight, bias)
    return t._sparse_semi_structured_linear(x, *t._to_sparse_semi_structured(weight), bias=bias)


for rows in (1, 40):
    case(f"_sparse_semi_structured_linear of {rows}", pairs_linear, T(rows, 40), T(7, 40, low=-0.3, high=0.3), T(7),
         dtypes=FLOATS[: 4 if rows == 1 else 1], grad=2 if rows == 1 else 0)  # fmt: skip
