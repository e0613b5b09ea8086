from tests.operators.table import ALL, REALS, T, case, index

case("cat", lambda t, *parts: t.cat(parts, 1), T(3, 2, 5), T(3, 0, 5), T(3, 9, 5), dtypes=ALL)
case("cat large", lambda t, *parts: t.cat(parts, -1), T(70, 33, 17), T(70, 33, 1), T(70, 33, 40), grad=0)
case("cat promotes", lambda t, x, y: t.concat([x, y]), T(2, 3), T(1, 3, dtype="int32"), dtypes=ALL)
case("cat skips [0]", lambda t, x, e: (t.concatenate([e, x, e], 1), t.cat([e, e], 3)), T(2, 3), T(0), dtypes=ALL)
case("cat of dozens", lambda t, x: t.cat([x[:, : i % 5] for i in range(20)], 1), T(3, 4), dtypes=ALL)
case(
    "cat of hundreds",
    lambda t, x, y: t.cat([x[:, : i % 5] for i in range(200)] + [y], 1),
    T(3, 4),
    T(3, 1, dtype="uint8"),
    dtypes=ALL,
)
case("stack", lambda t, x, y: [t.stack([x, y, x], dim) for dim in (0, 1, -1)], T(3, 4), T(3, 4), dtypes=ALL)
case("cat of narrow parts", lambda t, x, y: (t.cat([x, y], 1), t.cat([x, y] * 20, 1)), T(300, 3), T(300, 1), grad=0)
case("stack of scalars", lambda t, x: (t.stack(x.unbind()), t.stack(x[:3].unbind(), -1)), T(50), dtypes=ALL)
case("stack of hundreds", lambda t, x: t.stack(x.unbind(), 1), T(100, 3, 2), dtypes=ALL)
case("flip", lambda t, x: (x.flip(0), x.flip(-1), x.flip(0, 2), x.flip(())), T(3, 4, 70), dtypes=ALL)
case("roll", lambda t, x: (x.roll(7), x.roll(-1, 0), x.roll((5, 0), (1, 0))), T(3, 4), dtypes=ALL)
case("repeat", lambda t, x: (x.repeat(2, 1, 3), x.repeat(1, 1), x.repeat(0, 2)), T(3, 4), dtypes=ALL)
case("tile", lambda t, x: t.tile(x, (2,)), T(3, 4), dtypes=ALL)
case("repeat_interleave", lambda t, x: (x.repeat_interleave(2), x.repeat_interleave(3, dim=0)), T(3, 4), dtypes=ALL)
case(
    "repeat_interleave by counts",
    lambda t, x, n: (x.repeat_interleave(n, 1), t.repeat_interleave(n)),
    T(2, 9),
    index(4, 9),
    dtypes=ALL,
    meta=False,
)
case("tril", lambda t, x: (x.tril(), x.tril(-2), x.tril(99), x.clone().tril_(1)), T(2, 5, 70), dtypes=ALL)
case("triu", lambda t, x: (x.triu(), x.triu(-2), x.triu(99), x.clone().triu_(1)), T(2, 70, 1), dtypes=ALL)
case("constant_pad_nd", lambda t, x: t.constant_pad_nd(x, (2, -1, -1, 3), 1), T(2, 3, 4), dtypes=ALL)
case("pad", lambda t, x: (t.nn.functional.pad(x, (1, 0)), t.nn.functional.pad(x, (-4, 2), value=0.5)), T(3, 4))
case("diag_embed", lambda t, x: (x.diag_embed(), x.diag_embed(-2, 2, 0)), T(2, 3), dtypes=ALL)
case("diag", lambda t, x: (x.diag(1), x[0].diag(-1), x.diag(9), x.diagflat(1)), T(2, 3), dtypes=ALL)
case("trace", lambda t, x: x.trace(), T(4, 3), dtypes=("float32", "float64", "complex128", "int8"))
case(
    "fill_diagonal_",
    lambda t, x: [y.contiguous().clone().fill_diagonal_(1, wrap) for y in (x, x[:6], x.t()) for wrap in (False, True)],
    T(8, 2),
    dtypes=ALL,
    grad=0,
)
case("fill_diagonal_ of a cube", lambda t, x: x.contiguous().clone().fill_diagonal_(1), T(3, 3, 3))
case("block_diag", lambda t, x, y: t.block_diag(x, y, y[0], x[:0], x), T(2, 3), T(4), dtypes=ALL)
case("diagonal_scatter", lambda t, x, y: x.diagonal_scatter(y, 1, 0, 2), T(3, 2, 4), T(2, 3), dtypes=ALL)
case("slice_scatter", lambda t, x, y: x.slice_scatter(y, 1, 1, None, 2), T(3, 5), T(3, 2), dtypes=REALS)
case("select_scatter", lambda t, x, y: x.select_scatter(y, 1, -2), T(3, 5), T(3), dtypes=REALS)
# PyTorch's gradient for the input is wrong, so tests/kernels/arrange/test_cpu.py checks ours.
case(
    "as_strided_scatter",
    lambda t, x, y: x.contiguous()[2:].as_strided_scatter(y, (2, 2), (1, 3), 1),
    T(9, constant=True),
    T(2, 2),
    dtypes=ALL,
    grad=0,
)
case("rot90", lambda t, x: ([x.rot90(k, (2, 0)) for k in range(-1, 3)], x.fliplr(), x.flipud()), T(2, 3, 4), dtypes=ALL)
case(
    "hstack and its like",
    lambda t, x: [
        f([y, y]) for f in (t.hstack, t.vstack, t.row_stack, t.dstack, t.column_stack) for y in (x, x[0], x[0, 0])
    ],
    T(2, 3),
    dtypes=ALL,
)
case("_chunk_cat", lambda t, x, y: t._chunk_cat([x, y], 1, 3), T(2, 4, 2), T(2, 3), dtypes=ALL, grad=0)
case(
    "unsafe_split",
    lambda t, x: (x.unsafe_split(2, 1), x.unsafe_chunk(2), x.unsafe_split_with_sizes([1, 4], -1)[1]),
    T(3, 5),
    dtypes=ALL,
)
case("meshgrid", lambda t, x, y: [t.meshgrid(x, y, x[0], indexing=way) for way in ("ij", "xy")], T(2), T(3), dtypes=ALL)
case("cartesian_prod", lambda t, x, y: (t.cartesian_prod(x, y, x), t.cartesian_prod(x, y[:0])), T(2), T(3), dtypes=ALL)
case(
    "combinations",
    lambda t, x: [t.combinations(x, r, repeats) for r in (1, 3, 6) for repeats in (False, True)],
    T(5),
    dtypes=ALL,
)
