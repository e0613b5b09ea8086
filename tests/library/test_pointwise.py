"""`library.pointwise`, against the very Python function on floats, and against PyTorch's derivatives."""

import copy
import math
import random
import types

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor import library
from jittensor.autograd.forward import jvp
from jittensor.codegen import cache
from jittensor.dispatch.modes import Mode
from jittensor.library._symbols import steps_of

POINTS = np.linspace(-2.9, 3.1, 37)
SCALE = 2.0
COEFFICIENTS = [1.0, 2.0]


def helper(x):
    return x + 1


def doubles(values=POINTS, **options):
    return jt.tensor(values, dtype=jt.float64, **options)


def slopes(t, function, *values):
    """The result, each first derivative, and those of the first of them."""
    inputs = [t.tensor(each, dtype=t.float64, requires_grad=True) for each in values]
    result = function(*inputs)
    first = t.autograd.grad((result * result).sum(), inputs, create_graph=True)
    return [each.detach().numpy() for each in (result, *first, *t.autograd.grad(first[0].sum(), inputs))]


@library.pointwise
def soft(x, width=1.0):
    if abs(x) > width:
        return math.copysign(width, x) * math.exp(abs(x) - width)
    total = 0.0
    for power, weight in enumerate((0.5, 0.25)):
        total += weight * x ** (power + 2)
    return total / width


def soft_in_pytorch(x, width):
    outer = torch.copysign(width, x) * torch.exp(x.abs() - width)
    return torch.where(x.abs() > width, outer, (0.5 * x**2 + 0.25 * x**3) / width)


@library.pointwise
def doublings(x):
    count = 0
    while x < 100:
        x *= x  # never ends for 1, which is what a Vec's unused lanes hold
        count += 1
    return count


def test_broadcasts_and_differentiates_twice_with_no_derivative_given():
    values = POINTS, [[0.7], [1.6]]
    for ours, theirs in zip(slopes(jt, soft, *values), slopes(torch, soft_in_pytorch, *values), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_forward_mode():
    _, (tangent,) = jvp(lambda x: soft(x, doubles([1.6])), [doubles()], [doubles() + 1])
    point = torch.tensor(POINTS, requires_grad=True)
    result = soft_in_pytorch(point, torch.tensor([1.6], dtype=point.dtype))
    (expected,) = torch.autograd.grad(result, point, point.detach() + 1)
    np.testing.assert_allclose(tangent.numpy(), expected.numpy(), rtol=1e-12)


def test_numbers_keywords_and_defaults_need_no_new_kernel():
    x = doubles()
    np.testing.assert_allclose(soft(x).numpy(), [soft.__wrapped__(each) for each in POINTS], rtol=1e-14)
    compiles = cache.counters.compiles
    for result in (soft(x, 2), soft(width=np.float32(2), x=x), jt.ops.user.soft(x, 2.0)):
        np.testing.assert_allclose(result.numpy(), [soft.__wrapped__(each, 2) for each in POINTS], rtol=1e-14)
    assert cache.counters.compiles == compiles


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("float16", 2.0, "float16"), ("int64", 2, "float32"), ("int8", "float64", "float64"), (1, "bfloat16", "bfloat16")],
)
def test_promotes_on_the_meta_device(first, second, expected):
    operands = [
        jt.empty(3, dtype=getattr(jt, each), device="meta") if isinstance(each, str) else each
        for each in (first, second)
    ]
    result = soft(*operands)
    assert (result.dtype, result.shape, result.is_meta) == (getattr(jt, expected), (3,), True)


def test_cuda_agrees_and_assembles_without_float64():
    from jittensor.runtime.cuda import launch
    from tests.cuda import soundness

    x, units = jt.tensor(POINTS, dtype=jt.float32, device="cuda"), []
    launch.observers.append(units.append)
    try:
        result = soft(x, 1.5)
    finally:
        launch.observers.remove(units.append)
    np.testing.assert_allclose(
        result.cpu().numpy(), [soft.__wrapped__(each, 1.5) for each in POINTS], rtol=1e-5, atol=1e-7
    )
    assert [soundness.problems(unit, 80) for unit in units] == [[]]


def test_a_loop_whose_length_depends_on_data():
    x = doubles([1.5, 3.0, 200.0], requires_grad=True)
    assert doublings(x).tolist() == [4, 3, 0]
    with pytest.raises(NotImplementedError, match=r"give it with @doublings.derivative\('x'\)"):
        doublings(x).sum().backward()


def test_a_given_derivative_wins_also_inside_another_operator():
    @library.pointwise("checks::rounded")
    def rounded(x):
        return round(x)

    @rounded.derivative
    def _(x):
        return x + rounded(x)

    outer = library.pointwise(lambda x: 3 * rounded(2 * x))
    x = doubles([0.3, 1.1], requires_grad=True)
    (first,) = jt.autograd.grad(outer(x).sum(), x, create_graph=True)
    assert first.tolist() == pytest.approx([6 * 1.6, 6 * 4.2])
    assert jt.autograd.grad(first.sum(), x)[0].tolist() == pytest.approx([12 * 2.6, 12 * 5.2])


def test_a_branch_that_is_not_taken_gives_no_nan():
    root = library.pointwise(lambda x: math.sqrt(max(x, 0.0)) + (math.log(x) if x > 0 else 0.0))
    x = doubles([-1.0, 4.0], requires_grad=True)
    root(x).sum().backward()
    assert x.grad.tolist() == [0.0, 0.5]


UNARY = (
    "acos asin atanh acosh asinh atan cbrt cos cosh erf erfc exp exp2 expm1 gamma lgamma log log10 log1p log2 sin sinh "
    "sqrt tan tanh"
)


def of_product(function):
    shift = function is math.acosh
    return lambda x, y: function(x * y + shift)


def of_both(function):
    return lambda x, y: function(x, -y)


FORMULAS = {
    **{name: of_product(getattr(math, name)) for name in UNARY.split()},
    **{name: of_both(getattr(math, name)) for name in ("atan2", "hypot", "fmod", "copysign")},
    "power": lambda x, y: x**y + 2**x + y**2.5 + x**-3 + math.log(x, y) + math.pow(x, 0.5),
    "pieces": lambda x, y: x % y + x // y + math.floor(4 * x) * y + min(x, y, 0.5) + (x > y) * x - abs(-y),
}


def evaluated(formula, *operands):
    """The expression that would be compiled, run on Python's floats."""
    import scipy.special

    words = {"where": lambda c, a, b: a if c else b, "invert": lambda a: not a, "digamma": scipy.special.digamma}
    words |= {"floor": math.floor, "trunc": math.trunc}
    values = {}
    for step in steps_of(formula.expression):
        if step.operands:
            function = words.get(step.function.__name__, step.function)
            values[step.order] = function(*[values[each.order] for each in step.operands])
        else:
            values[step.order] = operands[step.value] if step.function == "input" else step.value
    return values[step.order]


def formula_of(function):
    from jittensor.library._pointwise import _Edition

    return _Edition(library.pointwise(function)).plain


@pytest.mark.parametrize("name", FORMULAS)
def test_every_rule_matches_finite_differences(name, request):
    inner = FORMULAS[name]
    formula, step = formula_of(lambda x, y: inner(x, y)), 1e-6
    for x, y in ((0.83, 0.37), (0.29, 0.71)):
        expected = [
            inner(x, y),
            *[(inner(x + a, y + b) - inner(x - a, y - b)) / (2 * step) for a, b in ((step, 0), (0, step))],
        ]
        found = [evaluated(each, x, y) for each in (formula, formula.partial(0), formula.partial(1))]
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-8)
    if request.config.getoption("--full"):
        for dtype in (jt.float32, jt.float64):
            operands = [jt.full((19,), each, dtype=dtype, requires_grad=True) for each in (x, y)]
            result = jt.ops.user.anonymous(*operands)
            found = [each[-1].item() for each in (result, *jt.autograd.grad(result.sum(), operands))]
            assert found == pytest.approx(expected, rel=2e-5, abs=1e-6)


def test_branches_in_a_row_do_not_multiply_the_work():
    def steps(x):
        for limit in range(6):
            x = math.exp(x / 9 if x > limit else x - 1)
        return x

    def early_exit(x):
        for count in range(40):
            if x > 50:
                return count
            x = x * x + 0.3
        return x

    for function, most in ((steps, 45), (early_exit, 220)):
        formula = formula_of(function)
        assert len(steps_of(formula.expression)) <= most
        assert [evaluated(formula, x) for x in (-1.0, 0.4, 2.7)] == pytest.approx(
            [function(x) for x in (-1.0, 0.4, 2.7)]
        )


def random_source(seed):
    """A function of x and y with nested branches, loops and early returns."""
    draw = random.Random(seed)

    def value(depth=2):
        if depth == 0:
            return draw.choice(["x", "y", "z", "z", "0.3", "2"])
        forms = ["({} + {})", "({} - {})", "math.sin({} * {})", "max({}, {})", "math.tanh({})", "({} if {} > y else 1)"]
        return draw.choice(forms).format(value(depth - 1), value(draw.randrange(depth)))

    def block(depth, margin):
        lines = []
        for _ in range(2):
            kind = draw.randrange(4) if depth else 0
            test = f"{value(1)} < {value(1)}" + draw.choice(["", " and x > 0", " or not y > 0"])
            if kind == 0:
                lines += [f"{margin}{draw.choice('xz')} = {value()}"]
            elif kind == 1:
                lines += [
                    f"{margin}if {test}:",
                    *block(depth - 1, margin + " "),
                    f"{margin}else:",
                    *block(0, margin + " "),
                ]
            elif kind == 2:
                lines += [f"{margin}for _ in range(2):", *block(0, margin + " ")]
            else:
                lines += [f"{margin}if {test}: return {value()}"]
        return lines

    return "\n".join(["def function(x, y):", " z = x * y", *block(2, " "), " return x + z"])


def test_random_functions_keep_their_values_and_slopes(request):
    is_full, traced, step = request.config.getoption("--full"), 0, 1e-7
    points = np.random.default_rng(0).normal(size=(11, 2)).tolist()
    for seed in range(200 if is_full else 20):
        exec(random_source(seed), scope := {"math": math})
        function = scope["function"]
        formula, expected = formula_of(function), [function(*each) for each in points]
        if seed < (25 if is_full else 1):
            np.testing.assert_allclose(jt.ops.user.function(*doubles(points).T).numpy(), expected, atol=1e-12)
        if formula.expression is not None:
            traced += 1
            assert [evaluated(formula, *each) for each in points] == pytest.approx(expected, abs=1e-12)
            differences = [(function(x + step, y) - function(x - step, y)) / (2 * step) for x, y in points]
            assert [evaluated(formula.partial(0), *each) for each in points] == pytest.approx(differences, abs=1e-5)
    assert traced > 0.7 * seed


def test_options_are_constants():
    @library.pointwise
    def power(x, *, times: int = 2):
        return math.prod([x for _ in range(times)])

    assert power(doubles([3.0]), times=3).tolist() == [27]
    assert power(doubles([3.0])).tolist() == [9]
    with pytest.raises(TypeError, match="times must be of type int, not float"):
        power(doubles([3.0]), times=2.5)


def test_whatever_it_reads_may_change(monkeypatch):
    settings, offset = types.SimpleNamespace(gain=1.0), 0.0

    @library.pointwise
    def reads(x):
        return settings.gain * SCALE * helper(x) ** 2 + COEFFICIENTS[1] + offset

    x = doubles([1.0], requires_grad=True)
    before = reads(x)
    assert before.item() == 10
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert reads(x).item() == 14
    edits = [
        lambda: monkeypatch.setitem(globals(), "helper", lambda x: x + 2),
        lambda: monkeypatch.setattr(helper, "__code__", (lambda x: x + 3).__code__),
        lambda: setattr(settings, "gain", 0.5),
        lambda: setattr(reads.__wrapped__.__closure__[0], "cell_contents", 5.0),
        lambda: monkeypatch.setitem(globals(), "COEFFICIENTS", [1.0, 2.0]),
        lambda: COEFFICIENTS.insert(0, 7.0),
    ]
    for edit in edits:
        edition = reads._edition
        reads(x.to("meta"))
        assert reads._edition is edition
        edit()
        assert not edition.snapshot.is_current()
        reads(x.to("meta"))
        assert evaluated(reads._edition.plain, 1.0) == reads.__wrapped__(1.0)
    before.backward()  # by the values that it was computed with
    assert x.grad.item() == 8


def test_operators_of_one_name_stay_apart():
    def make(factor):
        return library.pointwise("checks::scaled")(lambda x: x * factor)

    x, old = doubles([1.0]), make(2)
    packet = jt.ops.checks.scaled
    new = make(3)
    assert [each(x).item() for each in (old, new, packet)] == [2, 3, 3]
    assert copy.deepcopy(old) is old


def test_modes_see_one_pointwise_operator():
    seen = []

    class Listing(Mode):
        def handle(self, operator, arguments):
            seen.append((operator.schema.name, operator.entry.tags))
            return operator.call(*arguments)

    x = doubles()
    with Listing():
        soft(x)
    assert seen == [("soft", ("pointwise",))]


def test_any_python_name_may_be_a_parameter():
    function = eval("lambda λ, needs, x_spec, grad: λ * needs + x_spec * grad")
    operands = [jt.empty(2, device="meta", requires_grad=True) for _ in range(4)]
    assert len(jt.autograd.grad(library.pointwise(function)(*operands).sum(), operands)) == 4


def _misspelt(x):
    return x * SCAEL  # noqa: F821


def _adds_text(x):
    return x + "1"


def _calls_numpy(x):
    return np.exp(x)


def _calls_tensors(x):
    return jt.exp(x)


def _reads_array(x):
    return x * POINTS[0]


def _draws(x):
    return x * np.random.random()


def _loops_badly(x):
    while x < 9: x += x.size  # fmt: skip  # noqa: E701


@pytest.mark.parametrize(
    ("function", "cause", "text"),
    [
        (_misspelt, "SCAEL is not defined", "return x * SCAEL"),
        (_adds_text, "expected a number, but got str", 'return x + "1"'),
        (_calls_numpy, "cannot call np.exp", "return np.exp(x)"),
        (_calls_tensors, "use `math`", "return jt.exp(x)"),
        (_reads_array, "POINTS is a ndarray", "return x * POINTS[0]"),
        (_draws, "cannot call np.random.random", "return x * np.random.random()"),
        (_loops_badly, "no attribute 'size'", "while x < 9"),
    ],
)
def test_errors_point_at_the_line(function, cause, text):
    with pytest.raises(TypeError) as caught:
        library.pointwise(lambda x: function(x))(doubles())
    assert cause in str(caught.value)
    assert f'File "{__file__}", line {function.__code__.co_firstlineno + 1}\n    {text}' in str(caught.value)


def test_refusals():
    x = doubles()
    with pytest.raises(TypeError, match="at least one operand must be a Tensor"):
        soft(1.0)
    with pytest.raises(TypeError, match="width must be a Tensor or a number, not str"):
        soft(x, "1")
    with pytest.raises(NotImplementedError, match="soft: not implemented for complex128"):
        soft(x, 1j)
    with pytest.raises(RuntimeError, match=r"soft: .*\(x: float64\[37\], width: float64\[2\]\)"):
        soft(x, x[:2])
    with pytest.raises(TypeError, match="same parameters: x, width"):
        soft.derivative(lambda x: x)
    with pytest.raises(TypeError, match="expected a number, but got None"):
        library.pointwise(lambda x: x if x > 0 else None)(x)

    @library.pointwise
    def endless(x):
        return endless(x - 1) if x > 0 else x

    with pytest.raises(TypeError, match="it calls itself"):
        endless(x)
