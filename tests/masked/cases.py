from math import inf

from tests.operators.table import T, case

# The operators beneath have their own cases in every dtype.
DOUBLE = ("float64",)
X = T(3, 4, 9)
# Every row keeps seven elements.
MASK = T(values=[[True, False, True, True, False, True, True, True, True]], dtype="bool")


def each(names, *arguments, suffix="", keywords=None, **options):
    for name in names.split():
        case(
            f"masked.{name} {suffix}".strip(),
            lambda t, x, mask, name=name: getattr(t.masked, name)(x, *arguments, mask=mask, **keywords or {}),
            X,
            MASK,
            dtypes=DOUBLE,
            **options,
        )


each("sum prod cumsum cumprod", 2, tolerance=4)
each("amax amin median", -1)
each("argmax argmin", 2, grad=0)
each("mean var std logsumexp", 2)
each("softmax softmin", 2)
each("log_softmax", 2, grad=1, forward_mode=False)
each("sum prod amax mean var", (2, 0), suffix="over two dimensions", keywords={"keepdim": True})
each("sum amin mean std norm", suffix="of everything")
each("var", 2, suffix="with a correction", keywords={"correction": 2.5})
for order in (2, -inf):
    each("norm normalize", order, 2, suffix=f"of order {order}")
case(
    "masked.logaddexp",
    lambda t, x, y, mask: t.masked.logaddexp(x, y, input_mask=mask),
    X,
    X,
    MASK,
    dtypes=DOUBLE,
    grad=1,
)
