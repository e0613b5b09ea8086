"""Users' operators in a compiled function are never stale."""

import jittensor as jt
from jittensor import library

GAIN = 2.0


def scale_item(index, out, x):
    out[index] = GAIN * x[index]


def test_a_changed_global_or_definition_is_traced_again(monkeypatch):
    scaled = library.pointwise(lambda x: GAIN * x)
    library.pointwise("checks::shift")(lambda x: x + 1)

    @library.kernel("checks::scale(Tensor x) -> Tensor", jt.empty_like, "CPU")
    def scale(plan, out, x):
        plan.for_each(scale_item, x.numel(), out, x)

    functions = [jt.compile(each, fullgraph=True) for each in (lambda x: scaled(x), lambda x: scale(x))]
    functions.append(jt.compile(lambda x: jt.ops.checks.shift(x), fullgraph=True))
    x = jt.tensor([1.0])
    for _ in range(3):
        assert [each(x).item() for each in functions] == [2, 2, 2]
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    library.pointwise("checks::shift")(lambda x: x + 2)
    assert [each(x).item() for each in functions] == [3, 3, 3]
