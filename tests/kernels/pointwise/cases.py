from math import inf, nan

from tests.operators.table import ALL, COMPLEXES, EXACT, FLOATS, INEXACT, INTEGERS, NUMBERS, REALS, T, case

ORDERED = (*REALS, "bool")
X, ROW, COLUMN = T(3, 37), T(37), T(3, 1)
POSITIVE = T(3, 37, low=1, high=5)
WIDE = T(3, 37, low=-100, high=100)
MASK = T(3, 37, dtype="bool")
KINKS = T(values=[-1.0, 0.0, 0.5, 1.0, 2.0])
SPECIAL = T(values=[0.0, -0.0, 1.5, -2.5, inf, -inf, nan])


def each(names, *inputs, suffix="", arguments=(), **options):
    for name in names.split():
        case(
            f"{name} {suffix}".strip(),
            lambda t, *tensors, name=name: getattr(t.ops.aten, name)(*tensors, *arguments),
            *inputs,
            **options,
        )


each("exp exp2 expm1 sin cos tanh sigmoid square sgn angle conj_physical _conj_physical", X, dtypes=ALL)
each("log log2 log10 log1p sqrt rsqrt reciprocal", POSITIVE, dtypes=ALL)
each("log log1p sqrt", X, suffix="in every quadrant", dtypes=COMPLEXES)
each("neg abs positive", X, dtypes=NUMBERS)
each("erf sign", X, dtypes=ORDERED)
each("floor ceil trunc round relu", WIDE, dtypes=REALS)
each("isnan isinf isfinite nan_to_num sign angle relu", SPECIAL, suffix="of special values", dtypes=FLOATS, grad=0)
each("isnan isinf isfinite nan_to_num logical_not", X, dtypes=ALL, grad=0)
case("conj", lambda t, x: t.conj(x).clone(), X, dtypes=ALL)
case("nan_to_num with values", lambda t, x: t.nan_to_num(x, 1, 2.5, -3), SPECIAL)
case("round to decimals", lambda t, x: (t.round(x, decimals=1), t.round(x, decimals=-1)), WIDE, dtypes=FLOATS[:2])

each("add mul eq ne logical_and logical_or logical_xor", X, COLUMN, dtypes=ALL)
each("add mul div true_divide eq ne", X, suffix="with a number", arguments=(2,), dtypes=ALL)
each("sub rsub", X, ROW, dtypes=NUMBERS)
each("sub rsub", X, suffix="with a number", arguments=(2.5, 3), dtypes=NUMBERS)
each("div true_divide", X, POSITIVE, dtypes=NUMBERS)
each("lt le gt ge maximum minimum max min clamp_min clamp_max", X, ROW, dtypes=ORDERED)
each("lt le gt ge clamp_min clamp_max", X, suffix="with a number", arguments=(0.5,), dtypes=ORDERED)
each("maximum minimum", KINKS, KINKS, suffix="of ties")
each("maximum minimum clamp_min", SPECIAL, T(7), suffix="of special values", grad=0)
each("remainder fmod", WIDE, POSITIVE, dtypes=REALS)
each("remainder fmod", WIDE, suffix="with a number", arguments=(-3,), dtypes=REALS)
case("remainder of a number", lambda t, x: 7 % x, POSITIVE, dtypes=REALS, grad=0)
case("floor_divide", lambda t, x, y: (x // y, x // 3), WIDE, POSITIVE, dtypes=FLOATS[:2] + INTEGERS, grad=0)
for mode in (None, "trunc", "floor"):
    case(
        f"div rounding {mode}",
        lambda t, x, y, mode=mode: (t.div(x, y, rounding_mode=mode), t.div(x, -3, rounding_mode=mode)),
        WIDE,
        POSITIVE,
        dtypes=FLOATS[:2] + INTEGERS,
    )
case("add with alpha", lambda t, x, y: t.add(x, y, alpha=3), X, T(), dtypes=NUMBERS)
case("add of mixed dtypes", lambda t, x, y, z: x + y * z, X, T(37, dtype="int16"), T(dtype="float64"), dtypes=ALL)
case("arithmetic in place", lambda t, x, y: x.clone().mul_(y).add_(1).sub_(y, alpha=2), X, ROW, dtypes=NUMBERS)
case("comparison in place", lambda t, x, y: x.clone().lt_(y), X, ROW, dtypes=ORDERED)
case("mul to out", lambda t, x, y: t.mul(x, y, out=x.new_empty(0)), X, ROW, dtypes=ALL, grad=0)
case("compare with a rounded number", lambda t, x: (x * 0 + 0.1 == 0.1, x.to(t.uint8) < 300), POSITIVE, grad=0)

case("pow", lambda t, x, y: x**y, POSITIVE, T(37, high=3), dtypes=NUMBERS, tolerance=4)
case("pow of a number", lambda t, x: 2**x, T(37, low=0, high=5), dtypes=NUMBERS)
case("pow to whole numbers", lambda t, x: [x**n for n in (0, 1, 2, 3, 5)], X, dtypes=NUMBERS, tolerance=4)
case("pow to other numbers", lambda t, x: [x**n for n in (0.5, -0.5, -1, -2, 1.7)], POSITIVE, dtypes=INEXACT)
case("pow at zero", lambda t, x, y: x**y, T(values=[0.0, 0.0, 2.0]), T(values=[0.0, 2.0, 0.0]), grad=1)
each("lerp", X, ROW, COLUMN, dtypes=INEXACT, tolerance=4)
each("lerp", X, ROW, suffix="with a number", arguments=(0.75,), dtypes=INEXACT)
case("addcmul", lambda t, *xs: t.addcmul(*xs, value=2), X, ROW, COLUMN, dtypes=NUMBERS)
case("addcdiv", lambda t, *xs: t.addcdiv(*xs, value=0.5), X, ROW, POSITIVE, dtypes=INEXACT)
each("complex", X, ROW, dtypes=FLOATS[:2])
case("isclose", lambda t, x, y: t.isclose(x, y, 0.25, 0.5), X, ROW, dtypes=FLOATS[:2] + COMPLEXES + EXACT)
case("isclose of special values", lambda t, x: (t.isclose(x, x), t.isclose(x, -x, equal_nan=True)), SPECIAL)

each("clamp clip", KINKS, arguments=(0, 1), dtypes=REALS[:4])
each("clamp clip", X, ROW, COLUMN, suffix="between tensors", dtypes=REALS)
case("clamp on one side", lambda t, x, y: (x.clamp(max=1), x.clamp(min=y), x.clamp(max=y)), X, ROW, dtypes=REALS)
each("where", MASK, X, ROW, dtypes=ALL)
case(
    "where with numbers", lambda t, m, x: (t.where(m, x, 1), t.where(m, 1.5, x), t.where(m, 1, 2)), MASK, X, dtypes=ALL
)
case("masked_fill", lambda t, x, m, v: (x.masked_fill(m, 1), x.masked_fill(m, v)), ROW, MASK, T(), dtypes=ALL)
case("masked_fill_", lambda t, x, m: x.clone().masked_fill_(m, -inf), X, MASK)

each("bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__", WIDE, ROW, dtypes=EXACT)
each("bitwise_not", WIDE, dtypes=EXACT)
case("bits of a number", lambda t, x: (x & 6, 6 | x, x ^ True), WIDE, dtypes=EXACT)
each("bitwise_left_shift bitwise_right_shift __lshift__ __rshift__", WIDE, T(37, high=70), dtypes=INTEGERS)
case("shifts with a number", lambda t, x: (x << 2, x >> 1, 1 << x), POSITIVE, dtypes=INTEGERS)

UNIT = T(3, 37, low=-0.9, high=0.9)
each("sinh cosh atan asinh", X, dtypes=ALL)
each("tan asin acos atanh", UNIT, dtypes=ALL)
each("acosh", T(3, 37, low=1.1, high=5), dtypes=ALL)
each("acosh asin", X, suffix="in every quadrant", dtypes=COMPLEXES)
each("deg2rad rad2deg signbit isposinf isneginf", X, dtypes=ORDERED)
each("signbit isposinf isneginf isreal frac", SPECIAL, suffix="of special values", grad=0)
each("isreal", X, dtypes=ALL)
each("frac frexp", WIDE)
each("atan2 copysign fmax fmin", X, ROW, dtypes=ORDERED)
each("hypot logaddexp2 nextafter", X, ROW)
each("logaddexp", X, ROW, dtypes=INEXACT, tolerance=4)
each("fmax fmin xlogy heaviside", SPECIAL, T(values=[[0.0], [nan], [1.0], [-1.0]]), suffix="of special values", grad=0)
each("fmax fmin", KINKS, KINKS, suffix="of ties")
each("atan2 copysign", KINKS, KINKS, suffix="at zero", grad=1)
each("heaviside", X, ROW, dtypes=ORDERED, grad=0)
each("polar", POSITIVE, ROW, dtypes=FLOATS[:2])
each("xlogy", ROW, POSITIVE, dtypes=ORDERED)
case("xlogy and copysign with numbers", lambda t, x: (t.xlogy(2, x), t.xlogy(x, 3), t.copysign(x, -0.0)), POSITIVE)
each("ldexp", X, ROW, dtypes=NUMBERS)
each("ldexp", X, T(37, low=0, high=9, dtype="int32"), suffix="by integers", dtypes=NUMBERS)
each("gcd lcm", T(3, 37, low=-11, high=11), T(37, low=-11, high=11), dtypes=INTEGERS)
case(
    "float_power",
    lambda t, x, y: (t.float_power(x, y), t.float_power(2, y), x.float_power(1.5), (x * 1).double().float_power_(y)),
    POSITIVE,
    ROW,
    dtypes=REALS,
)
for alias in ["absolute", "negative", "fix", "arcsin", "arccos", "arctan", "arcsinh", "arctanh"]:
    case(
        alias, lambda t, x, alias=alias: (getattr(t, alias)(x), getattr(x * 1, alias + "_")()), UNIT, dtypes=FLOATS[:1]
    )
each("arccosh", POSITIVE, dtypes=FLOATS[:1], grad=0)
each("subtract multiply divide arctan2 greater greater_equal less less_equal not_equal", X, POSITIVE, dtypes=FLOATS[:1])

STEEP = T(3, 37, low=-8, high=8)
each("gelu silu leaky_relu softplus", STEEP)
case("gelu by tanh", lambda t, x: t.ops.aten.gelu(x, approximate="tanh"), STEEP)
each("silu", X, suffix="of complex numbers", dtypes=COMPLEXES, grad=0)
each("softplus", STEEP, suffix="with a threshold", arguments=(2, 5))
each("hardtanh threshold", WIDE, arguments=(1, 50), dtypes=REALS)
each("relu abs leaky_relu hardtanh", KINKS, suffix="at kinks")
case("activations in place", lambda t, x: t.ops.aten.leaky_relu_(t.ops.aten.silu_(x * 1).relu_() - 1, 0.2), X)
each("tanh_backward sigmoid_backward", X, X, dtypes=FLOATS, tolerance=4)
each("gelu_backward", X, STEEP)
each("silu_backward", X, STEEP, grad=0)
each("threshold_backward", X, X, arguments=(0.5,))
each("hardtanh_backward", X, X, arguments=(-1, 1))
each("leaky_relu_backward", X, X, arguments=(0.1, False))
each("softplus_backward", X, STEEP, arguments=(2, 5))
each("selu mish log_sigmoid hardswish", STEEP)
each("hardsigmoid", STEEP, grad=1, tolerance=10)
each("celu hardshrink softshrink", STEEP, arguments=(1.5,))
each("elu", STEEP, arguments=(0.5, 2, 0.25))
each("elu hardshrink softshrink", KINKS, suffix="at kinks")
each("hardswish hardsigmoid", T(values=[-3.0, 3.0]), suffix="at kinks", grad=1)
each("elu mish log_sigmoid hardsigmoid hardshrink softshrink", SPECIAL, suffix="of special values", grad=0)
each("mish log_sigmoid", WIDE, suffix="far out")
case("more activations in place", lambda t, x: (t.rrelu_(x * 1, 0.1, 0.5), t.selu_(x * 1), t.celu_(x * 1, 2)), X)
case("softsign and tanhshrink", lambda t, x: (t.nn.functional.softsign(x), t.nn.functional.tanhshrink(x)), X)
case("prelu", lambda t, x, w: (t.prelu(x, w), t.prelu(x, w[:1]), t.prelu(x[0, 0], w[0])), T(2, 3, 19), T(3))
case("glu", lambda t, x: [t.nn.functional.glu(x, dim) for dim in (0, -1)], T(4, 3, 38))
each("hardswish_backward", X, STEEP, grad=1)
# In float64, PyTorch multiplies by the float32 nearest to 1 / 6.
each("hardsigmoid_backward", X, STEEP, dtypes=FLOATS[:1], grad=0)
each("mish_backward", X, STEEP, grad=0)
each("softshrink_backward", X, X, arguments=(0.5,))
each("glu_backward", T(3, 19), T(3, 38), arguments=(1,), grad=0)
each("_prelu_kernel_backward", X, X, X, grad=0)
for is_result in (False, True):
    case(
        f"elu_backward from its {'result' if is_result else 'input'}",
        lambda t, grad, x, is_result=is_result: t.ops.aten.elu_backward(grad, 0.5, 2, 0.25, is_result, x),
        X,
        X,
    )
