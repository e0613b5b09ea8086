import math

from tests.operators.table import T, case

# Rows within one register, on both sides of a span, and past a block of a sum; strips of columns, whole and partial.
SHAPES = {
    "scalar": ((), 0), "empty": ((3, 0, 2), 1), "one": ((4, 1), 1), "short": ((9, 3), -1), "register": ((3, 16), 1),
    "tail": ((3, 17), 1), "spans": ((2, 3, 64), 2), "long": ((3, 4133), 1), "outer": ((7, 5), 0),
    "middle": ((2, 9, 33), 1), "strips": ((2, 3, 545), 1),
}  # fmt: skip
for label, (shape, dim) in SHAPES.items():
    case(f"softmax {label}", lambda t, x, dim=dim: t.softmax(x, dim), T(*shape, low=-6, high=6))
    case(f"log_softmax {label}", lambda t, x, dim=dim: x.log_softmax(dim), T(*shape, low=-6, high=6))

case("softmax dtype", lambda t, x: x.softmax(1, dtype=t.float64), T(3, 5), dtypes=("float32", "int64"))
case("softmax out", lambda t, x: t.softmax(x, 0, out=x.new_empty(0)), T(3, 5), grad=0)
case("softmin", lambda t, x: t.nn.functional.softmin(x, 1), T(3, 5))
case(
    "softmax implicit dim",
    lambda t, x, y: [t.nn.functional.softmax(x), t.nn.functional.log_softmax(y)],
    T(2, 3, 4),
    T(3, 4),
)

for count in (3, 40):
    rows = [[special] + [1.0] * (count - 1) for special in (-math.inf, math.inf, math.nan, 6e4, -6e4)]
    special = T(values=[*rows, *[row[::-1] for row in rows], [-math.inf] * count])
    case(
        f"softmax special {count}",
        lambda t, x: [x.softmax(1), x.log_softmax(1), x.t().softmax(0), x.t().log_softmax(0)],
        special,
        grad=0,
    )

for name in ("_softmax_backward_data", "_log_softmax_backward_data"):
    for dim in (0, 1):
        case(
            f"{name} {dim}",
            lambda t, grad, y, name=name, dim=dim: getattr(t.ops.aten, name)(grad, y, dim, y.dtype),
            T(5, 37),
            T(5, 37, low=-1, high=0),
            tolerance=4,
        )
