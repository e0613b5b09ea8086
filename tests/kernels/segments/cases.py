from tests.operators.table import T, case, index

LENGTHS = T(values=[[2, 0, 4, 1], [0, 0, 7, 0]], dtype="int64")
OFFSETS = T(values=[0, 3, 3, 8], dtype="int64")

# PyTorch has no second derivatives of these, so tests/kernels/segments/test_cpu.py checks ours.
for reduce in ("sum", "mean", "prod", "max", "min"):
    case(
        f"segment_reduce {reduce}",
        lambda t, x, n, reduce=reduce: t.segment_reduce(x, reduce, lengths=n, axis=1, initial=0.5),
        T(2, 7, 5),
        LENGTHS,
        grad=1,
        tolerance=4,
    )
case("segment_reduce by offsets", lambda t, x, o: t.segment_reduce(x, "mean", offsets=o[1:]), T(9), OFFSETS, grad=0)
for mode in ("sum", "mean", "max"):
    case(
        f"embedding_bag {mode}",
        lambda t, w, i, o, mode=mode: (
            t.nn.functional.embedding_bag(i, w, o, mode=mode),
            t.nn.functional.embedding_bag(i.view(5, 2), w, mode=mode, padding_idx=-2),
        ),
        T(6, 19),
        index(6, 10),
        OFFSETS,
        grad=1,
        tolerance=4,
    )
case(
    "embedding_bag with weights",
    lambda t, w, i, o, p: t.nn.functional.embedding_bag(
        i, w, o, mode="sum", per_sample_weights=p, include_last_offset=True, padding_idx=1
    ),
    T(4, 70),
    T(8, low=0, high=4, dtype="int32"),
    OFFSETS,
    T(8),
    grad=1,
    tolerance=4,
)
case(
    "embedding_bag with max_norm",
    lambda t, w, i: t.nn.functional.embedding_bag(i, w, max_norm=2.0),
    T(9, 3),
    index(9, 4, 2),
    grad=0,
)
