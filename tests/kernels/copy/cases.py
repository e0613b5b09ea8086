from functools import partial

from tests.operators.table import ALL, T, case

copy = partial(case, dtypes=ALL)

copy("clone", lambda t, x: (x.clone(), x.clone().stride(), x.permute(2, 0, 1).contiguous()), T(5, 19, 37))
copy("channels_last", lambda t, x: (y := x.contiguous(memory_format=t.channels_last), y.stride()), T(2, 3, 4, 5))
copy("transposing copy", lambda t, x: x.t().contiguous(), T(131, 277))
copy("copy_", lambda t, x, y: x.clone().copy_(y), T(3, 4), T(4))
copy("fill_", lambda t, x, y: (x.clone().fill_(3), x.clone().fill_(y), x.clone().zero_(), t.fill(x, 1)), T(3, 4), T())
copy("to", lambda t, x: [x.to(getattr(t, name)) for name in ALL], T(40, low=0, high=100), grad=0, tolerance=2)
copy("to keeps history", lambda t, x: x.to(t.complex128), T(3))
copy("type_as", lambda t, x, y: x.type_as(y), T(3, low=0), T(2, dtype="int32"))
copy("item", lambda t, x: (x.item(), x.tolist(), bool(x)), T(1, 1), grad=0, meta=False)
copy(
    "result_type",
    lambda t, x, y: [t.result_type(x, other) for other in (y, y[0], True, 1, 1.0)],
    T(2),
    T(2, dtype="int8"),
    grad=0,
)
