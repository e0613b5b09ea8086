import math

from tests.operators.table import INEXACT, T, case, index


def loss(name, **options):
    return lambda t, *operands: getattr(t.nn.functional, name)(*operands, **options)


def weights(*shape):
    return T(*shape, low=0.5, constant=True)


for reduction in ("none", "mean", "sum"):
    for shape in [(5,), (6, 3), (4, 37), (3, 4133), (0, 3), (2, 5, 3), (2, 3, 4, 2)]:
        classes = shape[len(shape) > 1]
        labels = index(classes, *(shape[:1] + shape[2:] if len(shape) > 1 else ()))
        for name in ("cross_entropy", "nll_loss"):
            case(
                f"{name} {shape} {reduction}",
                loss(name, reduction=reduction),
                T(*shape),
                labels,
                forward_mode=0 not in shape,
            )
    ignoring = (T(9, 35), T(values=[2, 0, 34, 2, 7, 33, 1, 2, 9], dtype="int64"), weights(35))
    for name in ("cross_entropy", "nll_loss"):
        case(f"{name} weighted {reduction}", loss(name, reduction=reduction, ignore_index=2), *ignoring)
    smoothed = loss("cross_entropy", reduction=reduction, label_smoothing=0.2, ignore_index=2)
    case(f"cross_entropy smoothed {reduction}", smoothed, *ignoring[:2])
    case(f"cross_entropy smoothed and weighted {reduction}", smoothed, *ignoring)
    case(f"cross_entropy smoothed images {reduction}", smoothed, T(2, 4, 3, 2), index(4, 2, 3, 2))
    case(
        f"cross_entropy probabilities {reduction}",
        loss("cross_entropy", reduction=reduction, label_smoothing=0.1),
        *(T(3, 5, 2), T(3, 5, 2, low=0, high=1), T(5, low=0.5)),
        tolerance=2,
    )
    case(f"mse_loss {reduction}", loss("mse_loss", reduction=reduction), T(3, 37), T(3, 37))
    case(f"mse_loss broadcast {reduction}", loss("mse_loss", reduction=reduction), T(3, 1), T(5))
    case(f"l1_loss {reduction}", loss("l1_loss", reduction=reduction), T(3, 37), T(3, 37), dtypes=INEXACT)
    for name in ("mse_loss", "l1_loss"):
        case(
            f"{name} weighted {reduction}",
            lambda t, x, y, w, name=name, reduction=reduction: loss(name, reduction=reduction, weight=w)(t, x, y),
            *(T(3, 5), T(3, 5), weights(3, 5)),
        )
    logits = (T(3, 37, low=-9, high=9), T(3, 37, low=0, high=1))
    case(
        f"binary_cross_entropy_with_logits {reduction}",
        loss("binary_cross_entropy_with_logits", reduction=reduction),
        *logits,
        tolerance=2,
    )
    case(
        f"binary_cross_entropy_with_logits weighted {reduction}",
        lambda t, x, y, w, p, reduction=reduction: t.nn.functional.binary_cross_entropy_with_logits(
            x, y, w, reduction=reduction, pos_weight=p
        ),
        *(*logits, weights(3, 1), weights(37)),
        tolerance=4,
    )

case("cross_entropy byte targets", loss("cross_entropy"), T(4, 5), T(4, low=0, high=5, dtype="uint8"))
case(
    "cross_entropy all ignored",
    loss("cross_entropy"),
    T(2, 5),
    T(values=[-100, -100], dtype="int64"),
    grad=1,
    forward_mode=False,
)
case("cross_entropy large logits", loss("cross_entropy"), T(4, 5, low=1e4, high=1e4 + 3), index(5, 4))
case(
    "cross_entropy masked classes",
    loss("cross_entropy", reduction="none"),
    *(T(values=[[-math.inf, 1.0, 2.0]] * 2), T(values=[0, 2], dtype="int64")),
    grad=1,
)
case("cross_entropy legacy reduction", loss("cross_entropy", size_average=False), T(4, 5), index(5, 4))
case("mse_loss mixed dtypes", loss("mse_loss"), T(3, 5), T(3, 5, dtype="float64"))
case("mse_loss empty", loss("mse_loss"), T(0, 5), T(0, 5), forward_mode=False)
case(
    "nll_loss_forward", lambda t, x, y, w: t.ops.aten.nll_loss_forward(x, y, w, 2, 1), T(6, 3), index(3, 6), weights(3)
)
