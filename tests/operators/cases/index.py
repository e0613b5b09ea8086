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
