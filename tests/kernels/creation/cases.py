from functools import partial

from tests.operators.table import ALL, NUMBERS, REALS, T, case

factory = partial(case, dtypes=ALL, grad=0)


def like(x):
    return {"dtype": x.dtype, "device": x.device}


factory("zeros and ones", lambda t, x: (t.zeros(2, 3, **like(x)), t.ones((), **like(x)), t.zeros(0, **like(x))), T())
factory(
    "full",
    lambda t, x: [t.full((3,), 2, **like(x)), *[t.full((2,), v, device=x.device) for v in (True, 1, 1.5, 1j)]],
    T(),
)
factory("*_like", lambda t, x: (t.zeros_like(x), t.ones_like(x, dtype=t.int32), t.full_like(x, 3)), T(2, 3))
factory("new_*", lambda t, x: (x.new_zeros(2), x.new_ones(2, 1), x.new_full((3,), 7), x.new_tensor([1, 0])), T(2))
factory(
    "empty",
    lambda t, x: (t.empty_like(x).stride(), x.new_empty(2, 3).stride(), t.empty_strided((2,), (5,)).stride()),
    T(2, 3),
)
factory("scalar_tensor", lambda t, x: t.scalar_tensor(3, **like(x)), T())
factory("eye", lambda t, x: (t.eye(3, **like(x)), t.eye(2, 4, **like(x))), T())
factory("arange", lambda t, x: (t.arange(5, **like(x)), t.arange(9, 2, -3, **like(x))), T(), dtypes=REALS)
factory(
    "arange infers", lambda t: (t.arange(3), t.arange(0.5, 2), t.arange(0, 1, 0.1), t.arange(2, 2)), dtypes=["float32"]
)
factory("linspace", lambda t, x: [t.linspace(1, 9, steps, **like(x)) for steps in (0, 1, 2, 5)], T(), dtypes=NUMBERS)
factory(
    "logspace",
    lambda t, x: [t.logspace(0, 3, steps, 2.0, **like(x)) for steps in (0, 1, 2, 4)],
    T(),
    dtypes=NUMBERS,
)
factory("logspace of tensors", lambda t, x: t.logspace(x, 1, 5, device=x.device), T(), dtypes=["float32"])
factory(
    "range", lambda t, x: (t.range(1, 5, **like(x)), t.range(9, 2, -3, **like(x))), T(), dtypes=["float32", "int64"]
)
factory("empty_permuted", lambda t, x: t.empty_permuted((2, 3, 4), (1, 2, 0), **like(x)).stride(), T())
factory(
    "tril_indices and triu_indices",
    lambda t, x: [
        f(*shape, offset, **like(x))
        for f in (t.tril_indices, t.triu_indices)
        for shape in ((3, 7), (40, 2), (1, 1), (0, 2))
        for offset in (-50, -2, 0, 1, 5)
    ],
    T(),
    dtypes=["int64", "int32"],
)
