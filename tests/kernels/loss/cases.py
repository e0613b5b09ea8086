import math

import numpy as np

from tests.operators.table import FLOATS, INEXACT, T, case, index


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


def signs(*shape):
    return T(values=np.resize([1, -1, -1], shape).tolist(), dtype="int64")


def probabilities(*shape, **options):
    return T(*shape, low=0.05, high=0.95, **options)


def ctc(input_lengths, target_lengths, as_tensors=False, **options):
    def function(t, logits, targets):
        lengths = [t.tensor(each) if as_tensors else each for each in (input_lengths, target_lengths)]
        targets = targets.contiguous() if t.__name__ == "torch" else targets  # it misreads a strided vector
        return t.nn.functional.ctc_loss(logits.log_softmax(-1), targets, *lengths, **options)

    return function


def chunked(rows, **options):
    def function(t, x, w, y, bias=None, weight=None):
        # PyTorch's own chunks have no second derivative.
        chunks = None if t.__name__ == "torch" else t.nn.LinearCrossEntropyOptions(batch_chunk_size=rows)
        return t.nn.functional.linear_cross_entropy(x, w, y, linear_bias=bias, weight=weight, options=chunks, **options)

    return function


# PyTorch has these losses for no narrower type on the CPU.
WIDE = ("float32", "float64")
PAIR = (T(3, 37), T(3, 37))
LISTED = T(values=[[3, 0, -1, 1, 2], [4, 4, 1, -1, 0], [-1, 0, 0, 0, 0], [0, 1, 2, 3, 4]], dtype="int64")
SPOKEN = T(3, 20, low=1, high=5, dtype="int64")

for reduction in ("none", "mean"):

    def add(name, *inputs, label="", dtypes=FLOATS, tolerance=2, grad=2, reduction=reduction, **options):
        function = loss(name, reduction=reduction, **options)
        dtypes = dtypes if reduction == "mean" else WIDE  # each dtype compiles anew
        case(f"{name}{label} {reduction}", function, *inputs, dtypes=dtypes, tolerance=tolerance, grad=grad)

    add("smooth_l1_loss", *PAIR, beta=0.7)
    add("huber_loss", *PAIR, delta=1.3)
    add("soft_margin_loss", T(3, 37, low=-9, high=9), signs(3, 37))
    add("binary_cross_entropy", probabilities(3, 37), probabilities(3, 37), weights(37))
    add("kl_div", T(3, 37), probabilities(3, 37))
    add("poisson_nll_loss", T(3, 5), T(3, 5, low=0.1, high=4), full=True, tolerance=4)
    add("gaussian_nll_loss", *PAIR, T(3, 37, low=0.1), full=True, eps=0.5, tolerance=4)
    add("hinge_embedding_loss", T(3, 5), signs(3, 5), margin=0.6)
    add("margin_ranking_loss", T(7), T(7), signs(7), margin=0.3)
    add("cosine_embedding_loss", T(6, 5), T(6, 5), signs(6), margin=-0.2)
    add("triplet_margin_loss", T(6, 5), T(6, 5), T(6, 5), p=3, swap=True, tolerance=4)
    add("multi_margin_loss", T(6, 5), index(5, 6), dtypes=WIDE, grad=1, margin=0.7)
    add("multilabel_margin_loss", T(4, 5), LISTED, dtypes=WIDE, grad=1)
    add("multilabel_soft_margin_loss", T(3, 5), probabilities(3, 5), weights(5))
    case(
        f"ctc_loss {reduction}",
        ctc((45, 50, 7), (20, 11, 0), reduction=reduction),
        *(T(50, 3, 5), SPOKEN),
        dtypes=WIDE,
        grad=1,
    )
    case(
        f"linear_cross_entropy in chunks {reduction}",
        chunked(3, reduction=reduction, ignore_index=2, label_smoothing=0.1),
        *(T(8, 4), T(5, 4), index(5, 8), T(5), weights(5)),
        tolerance=4,
    )

case("huber_loss broadcast", loss("huber_loss", reduction="sum"), T(3, 1), T(5))
case("huber_loss wider target", loss("huber_loss"), T(5), T(5, dtype="float64"), grad=0)
case("huber_loss weighted", lambda t, x, y, w: loss("huber_loss", weight=w)(t, x, y), *PAIR, weights(3, 37))
case("smooth_l1_loss past a block", loss("smooth_l1_loss"), T(9001), T(9001), dtypes=WIDE, grad=1)
case("binary_cross_entropy unweighted", loss("binary_cross_entropy"), probabilities(37), probabilities(37))
case("kl_div of logarithms", loss("kl_div", reduction="batchmean", log_target=True), T(3, 1), T(3, 5), tolerance=4)
case("poisson_nll_loss of rates", loss("poisson_nll_loss", log_input=False), T(5, low=0.1), T(5, low=0))
case("gaussian_nll_loss by row", loss("gaussian_nll_loss"), *PAIR, T(3, low=0.5), tolerance=2)
case("gaussian_nll_loss of a number", loss("gaussian_nll_loss", var=0.3), *PAIR, tolerance=2)
case("cosine_embedding_loss of vectors", loss("cosine_embedding_loss"), T(5), T(5), T(values=1, dtype="int64"))
case(
    "triplet_margin_with_distance_loss",
    loss("triplet_margin_with_distance_loss", distance_function=lambda a, b: (a - b).abs().amax(-1), swap=True),
    *[T(6, 5)] * 3,
    dtypes=WIDE,
)
case(
    "multi_margin_loss squared and weighted",
    lambda t, x, y, w: t.nn.functional.multi_margin_loss(x, y, 2, weight=w, reduction="none"),
    *(T(5), index(5), weights(5)),
    dtypes=WIDE,
    grad=1,
)
case(
    "multilabel_margin_loss_forward",
    lambda t, x, y: t.ops.aten.multilabel_margin_loss_forward(x, y, 2),
    T(4, 5),
    LISTED,
    dtypes=WIDE,
    grad=1,
)
for name, function, inputs in [
    ("concatenated", ctc([9, 12], [3, 4], True, blank=4), (T(12, 2, 5), index(4, 7))),
    ("unbatched", ctc(9, 3, True, reduction="none"), (T(12, 5), T(3, low=1, high=5, dtype="int32"))),
    ("impossible", ctc((3, 50, 0), (20, 11, 0), reduction="sum", zero_infinity=True), (T(50, 3, 5), SPOKEN)),
]:
    case(f"ctc_loss {name}", function, *inputs, dtypes=WIDE, grad=1)
case("linear_cross_entropy unbatched", chunked(2, reduction="sum"), T(4), T(5, 4), index(5), tolerance=4)
case("linear_cross_entropy frozen", chunked(4), T(7, 4), T(5, 4, constant=True), index(5, 7), tolerance=4)
case("linear_cross_entropy of images", loss("linear_cross_entropy"), T(3, 4), T(5, 2, 4), index(5, 3, 2), tolerance=4)
