from tests.operators.table import ALL, REALS, T, case, index

ORDER = T(values=[4, 0, 2], dtype="int64")
ORDERS = T(values=[[2, 0, 1], [0, 3, 4]], dtype="int64")
MASK = T(3, 4, dtype="bool")

case(
    "index",
    lambda t, x, i, j: (x[i], x[:, i], x[i, :, j - 3], x[:, i, j]),
    T(3, 4, 20),
    index(3, 2, 5),
    index(3, 5),
    dtypes=ALL,
)
case("index by mask", lambda t, x, m: (x[m], x[:, m[0]]), T(3, 4, 2), MASK, dtypes=ALL, meta=False)
case("index_put", lambda t, x, i, v: x.index_put((i - 5,), v), T(5, 20), ORDER, T(20), dtypes=ALL)
case(
    "index_put adds",
    lambda t, x, i, j, v: x.index_put((i, j), v, True),
    T(3, 4, 2),
    index(3, 2, 5),
    index(4, 5),
    T(5, 2),
    dtypes=ALL,
    tolerance=4,
)
case("index_put by mask", lambda t, x, m, v: x.index_put((m,), v), T(3, 4, 2), MASK, T(), dtypes=ALL, meta=False)
case("index_select", lambda t, x, i: [x.index_select(dim, i) for dim in range(3)], T(3, 4, 37), index(3, 6), dtypes=ALL)
case("index_select by int32", lambda t, x, i: x.index_select(0, i), T(3, 4), T(5, low=0, high=3, dtype="int32"))
case(
    "index_add", lambda t, x, i, v: x.index_add(1, i, v), T(2, 5, 37), index(5, 9), T(2, 9, 37), dtypes=ALL, tolerance=4
)
case(
    "index_add with alpha",
    lambda t, x, i, v: x.index_add(-1, i, v, alpha=2),
    T(3, 5),
    index(5, 9),
    T(3, 9),
    dtypes=ALL,
    tolerance=4,
)
case("index_copy", lambda t, x, i, v: x.index_copy(0, i, v), T(5, 37), ORDER, T(3, 37), dtypes=ALL)
case(
    "index_fill", lambda t, x, i: (x.index_fill(0, i - 2, 1), x.index_fill(1, i, 0)), T(5, 37), index(5, 4), dtypes=ALL
)
case("index_fill from a tensor", lambda t, x, i, v: x.index_fill(0, i, v), T(5, 3), index(3, 6), T(), dtypes=ALL)
case(
    "gather",
    lambda t, x, i: (x.gather(0, i), x.gather(1, i), x.gather(0, i[:, :1].expand(3, 5))),
    T(4, 5),
    index(4, 3, 4),
    dtypes=ALL,
)
case("scatter", lambda t, x, i, v: x.scatter(1, i, v), T(3, 5), ORDERS, T(2, 3), dtypes=ALL)
case("scatter a value", lambda t, x, i: x.scatter(0, i, 1), T(5, 4), ORDERS, dtypes=ALL)
case(
    "scatter multiplies",
    lambda t, x, i, v: x.scatter(0, i, v, reduce="multiply"),
    T(3, 4),
    index(3, 5, 4),
    T(6, 5),
    dtypes=ALL,
    grad=0,
    tolerance=4,
)
case(
    "scatter adds a value",
    lambda t, x, i: x.scatter(1, i, 1, reduce="add"),
    T(3, 4),
    index(4, 3, 9),
    dtypes=ALL,
    grad=0,
    tolerance=4,
)
case(
    "scatter_add",
    lambda t, x, i, v: (x.scatter_add(0, i, v), x.scatter_add(1, i, v)),
    T(6, 37),
    index(5, 6, 37),
    T(6, 37),
    dtypes=ALL,
    tolerance=8,
)
case(
    "take_along_dim",
    lambda t, x, i: (x.take_along_dim(i, 1), x.contiguous().take_along_dim(i.contiguous())),
    T(3, 4),
    index(4, 1, 6),
    dtypes=ALL,
)
case(
    "nonzero", lambda t, x, m: (x * m).nonzero(), T(7, 30, 50), T(30, 50, dtype="bool"), dtypes=ALL, grad=0, meta=False
)
case(
    "nonzero as a tuple",
    lambda t, m: (t.nonzero(m, as_tuple=True), t.where(m), m[0, 0].nonzero(as_tuple=True)),
    MASK,
    grad=0,
    meta=False,
)
case("masked_select", lambda t, x, m: x.masked_select(m), T(2, 1, 4), MASK, dtypes=ALL, meta=False)
case("masked_scatter", lambda t, x, m, v: x.masked_scatter(m, v), T(2, 1, 4), MASK, T(5, 6), dtypes=ALL)
case("embedding", lambda t, w, i: t.nn.functional.embedding(i, w), T(7, 37), index(7, 3, 5), dtypes=REALS)
case(
    "embedding with padding",
    lambda t, w, i: t.nn.functional.embedding(i, w, -2, scale_grad_by_freq=True),
    T(4, 3),
    index(4, 3, 5),
    forward_mode=False,
)
case(
    "embedding with max_norm",
    lambda t, w, i: t.nn.functional.embedding(i, w, max_norm=2.0),
    T(9, 3),
    index(9, 8),
    grad=0,
)
case(
    "embedding_dense_backward",
    lambda t, g, i: t.ops.aten.embedding_dense_backward(g, i, 6, 1, False),
    T(3, 5, 37),
    index(5, 3, 5),
    tolerance=4,
)
case("one_hot", lambda t, i: t.nn.functional.one_hot(i, 7), index(5, 3, 4), grad=0)
case("one_hot counts classes", lambda t, i: t.nn.functional.one_hot(i), index(5, 3, 4), grad=0, meta=False)
case("take transposed", lambda t, x, i: x.t().take(i - 6), T(3, 4), index(12, 2, 9))
case("take", lambda t, x, i: x.take(i - 6), T(3, 4), index(12, 2, 9), dtypes=ALL)
case("put", lambda t, x, i, v: x.put(i * 2 - 3, v), T(3, 4), ORDER, T(1, 3), dtypes=ALL)
case("put adds", lambda t, x, i, v: x.put(i, v, True), T(3, 4), index(12, 4, 5), T(4, 5), dtypes=ALL, tolerance=4)
for reduce in ("sum", "prod", "mean", "amax", "amin"):
    case(
        f"scatter_reduce {reduce}",
        lambda t, x, i, v, reduce=reduce: [
            x.scatter_reduce(0, j, v, reduce, include_self=keeps)
            for keeps in (True, False)
            for j in (i, i[:, :1].expand(i.shape))
        ],
        T(6, 19),
        index(5, 9, 19),
        T(9, 19),
        dtypes=REALS if reduce == "mean" else (*REALS, "bool"),
        tolerance=4,
    )
    if reduce != "sum":
        case(
            f"index_reduce {reduce}",
            lambda t, x, i, v, reduce=reduce: [x.index_reduce(-1, i, v, reduce, include_self=k) for k in (True, False)],
            T(2, 5),
            index(4, 7),
            T(2, 7),
            dtypes=REALS,
            tolerance=4,
        )
case("argwhere", lambda t, m: m.argwhere(), MASK, grad=0, meta=False)
case(
    "nonzero_static",
    lambda t, x, m: [(x * m).nonzero_static(size=size, fill_value=-3) for size in (0, 2, 30)],
    T(2, 3, 4),
    MASK,
    dtypes=ALL,
    grad=0,
)
case("unravel_index", lambda t, i: t.unravel_index(i - 5, (2, 3, 4)), index(40, 2, 9), grad=0, dtypes=["int64"])
case(
    "_unsafe_masked_index",
    lambda t, x, m, i: t._unsafe_masked_index(x, m, [i * 3 - 9], 1),
    T(5, 4),
    MASK,
    ORDER,
    dtypes=ALL,
    grad=0,
)
case(
    "_unsafe_masked_index_put_accumulate",
    lambda t, x, m, i, v: t._unsafe_masked_index_put_accumulate(x, m, [i * 2], v),
    T(5, 4),
    MASK,
    ORDER,
    T(3, 4),
)
