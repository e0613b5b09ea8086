from tests.operators.table import ALL, T, case, index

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
