"""Operators on lists beside PyTorch's: the derived ones, the fused optimizers, loss scaling, and Philox's keys."""

import numpy as np
import pytest
import scipy.stats
import torch

import jittensor as jt
from jittensor.autograd.forward import jvp
from jittensor.cli.calls import units_of, watching
from jittensor.cli.manifest import Call
from jittensor.dispatch import catalog, operator, plan_cache
from jittensor.dispatch.planning import make_plan
from jittensor.kernels.foreach import calls
from jittensor.schema.foreach import foreach_forms
from jittensor.schema.signature import SchemaError
from tests.compare import assert_same, leaves
from tests.operators.recent import optimizers, philox
from tests.operators.recent.calls import carry, overload_of
from tests.operators.recent.foreach import arguments_for, carried, tensors

# Enough to share a launch: shorter than a vector, and on both sides of a unit.
SHAPES = [(3, 5), (), (70,), (257,), (2, 1030), (1,)]
OVERLOADS = [
    entry.full_name
    for name, overloads in catalog.entries().items()
    if name.startswith("_foreach_") and name != "_foreach_mm"
    for entry in overloads.values()
]
# One of each kind of operand and form. Each function costs a compile, so the others wait for --full.
USUAL = """
    sqrt sqrt_ sqrt.out add.Scalar add_.List add.List_out mul_.ScalarList mul.Tensor addcdiv_.Tensor pow.ScalarList
    pow.ScalarAndTensor maximum_.Scalar max norm.Scalar powsum.Scalar clone copy_ copy zero_ zero.out
""".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def full(pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")


@pytest.fixture
def cpu_or_full(device, pytestconfig):
    """For a test that would spend the emulator's time on other families' kernels."""
    if device != "cpu" and not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")


def agree(program, device, *inputs, tolerance=1.0):
    """The results of `program(library, *inputs)`, and its inputs afterwards."""
    ours, theirs = carry(jt, inputs, device), carry(torch, inputs)
    assert_same([program(jt, *ours), ours], [program(torch, *theirs), theirs], tolerance)


def run(library, name, arguments, device):
    own = carried(library, name, arguments, device)
    keywords = {"out": own.pop()} if name.endswith("out") else {}
    return overload_of(library, name)(*own, **keywords), own, list(keywords.values())


def inputs_of(name, shapes=SHAPES):
    arguments = arguments_for(name, shapes)
    return [*arguments[:-1], [torch.empty(0) for _ in shapes]] if name.endswith("out") else arguments


def test_every_overload_of_atens_is_declared():
    names = [name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names()]
    assert {name for name in names if name.startswith("_foreach_")} == {*OVERLOADS, "_foreach_mm"}


def test_an_overload_that_cannot_be_derived_is_refused():
    with pytest.raises(SchemaError, match="exp has no operand for an overload 'List'"):
        foreach_forms([operator("exp").schema], "List", ["other"])


@pytest.mark.parametrize("name", OVERLOADS)
def test_values(name, device, pytestconfig):
    arguments = inputs_of(name)
    want = run(torch, name, arguments, "cpu")
    assert_same(run(jt, name, arguments, "meta"), want, values=False)
    if pytestconfig.getoption("--full") or name.removeprefix("_foreach_") in USUAL:
        assert_same(run(jt, name, arguments, device), want)


def outcome(name, arguments, device):
    try:
        return [each.tolist() for each in leaves(run(jt, name, arguments, device)) if isinstance(each, jt.Tensor)]
    except RuntimeError as error:
        return type(error)


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.half, torch.bfloat16, torch.int32, torch.uint8, torch.bool], ids=str
)
def test_other_dtypes_give_what_single_calls_do(dtype, device, full, monkeypatch):
    for name in [each for each in OVERLOADS if not each.endswith("out")]:
        arguments = inputs_of(name, [(3, 5), (2,), (70,), (257,), (1,)] * 2)
        for each in arguments:
            if isinstance(each, list) and isinstance(each[0], torch.Tensor):
                each[:] = [(x * 3).to(dtype) for x in each]
        joined = outcome(name, arguments, device)
        with monkeypatch.context() as patch:
            patch.setattr(calls.OverLists, "_may_join", lambda *arguments: False)
            single = outcome(name, arguments, device)
        if ("norm" in name or "powsum" in name) and dtype.is_floating_point:
            np.testing.assert_allclose(joined[:10], single[:10], rtol=4 * torch.finfo(dtype).eps, err_msg=name)
        else:
            np.testing.assert_equal(joined, single, err_msg=name)


def test_a_list_may_mix_dtypes_shapes_and_strides(device):
    odd = [torch.rand(4, 6).t(), torch.empty(0, 3), torch.rand(5).double(), torch.arange(7), torch.rand(3, 1)]
    others = [torch.rand(6, 4), torch.empty(3), torch.rand(5), torch.rand(7), torch.rand(1, 4)]
    special = torch.tensor([torch.nan, torch.inf, -torch.inf, -0.0])

    def program(t, xs, ys):
        xs = [*xs, xs[2][1::2], xs[3][1:]]
        sums = t._foreach_add(xs, [*ys, ys[2][::2], ys[3][1:]], alpha=2)
        return sums, [each.stride() for each in sums]

    agree(program, device, [*tensors(SHAPES), special, *odd], [*tensors(SHAPES), special, *others])


def test_numbers_promote_as_for_one_tensor(device, cpu_or_full):
    def program(t, xs):
        return t._foreach_add(xs, [1, 2.5, True, 3, 4, 5]), t._foreach_mul(xs, t.tensor(2.0, dtype=t.float64))

    agree(program, device, [torch.arange(5)] * 2 + tensors(SHAPES[:4]))


def test_a_plan_serves_other_numbers(device):
    def program(t, xs):
        exponents = [0.75] * 6, [0.75, 1.5] * 3, [2.0] * 5 + [0.75], [0.75] * 5 + [2.0], [1.5] * 6
        return [t._foreach_pow(xs, each) for each in exponents], [t._foreach_add(xs, n) for n in (1.5, -2.0)]

    agree(program, device, tensors(SHAPES))
    planned = []
    plan_cache.observers.append(lambda *call: planned.append(call))
    try:
        program(jt, carry(jt, tensors(SHAPES), device))
    finally:
        plan_cache.observers.pop()
    assert not [operator for operator, _ in planned if "foreach" in operator.name]


def test_copies_convert(device):
    targets = [each.bfloat16() for each in tensors(SHAPES)]
    agree(lambda t, xs, ys: t._foreach_copy_(xs, ys), device, targets, tensors(SHAPES))


def test_a_clone_takes_a_memory_format(device):
    def program(t, xs):
        return [(x, x.stride()) for x in t._foreach_clone(xs, memory_format=t.channels_last)]

    agree(program, device, tensors([(2, 3, 4, 5)] * 4))


def test_products(device, cpu_or_full):
    agree(lambda t, xs, ys: t._foreach_mm(xs, ys), device, tensors([(2, 3), (1, 4)]), tensors([(3, 5), (4, 2)]))


@pytest.mark.parametrize("order", [2, np.inf, 3, 1, 0, -np.inf, -1.5])
def test_reductions(order, device, pytestconfig):
    if order not in (2, np.inf) and not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    xs = [torch.randn(size) for size in (1, 31, 8193, 20_000, 270_000)] + [torch.tensor([1, torch.nan, 0, 3])]
    xs += [torch.zeros(3), torch.randn(5, 7).t()] + [torch.empty(0)] * (0 <= order < np.inf)
    for name in ("_foreach_norm", "_foreach_powsum")[: 1 + (order != np.inf or pytestconfig.getoption("--full"))]:
        want = getattr(torch, name)([x.double() for x in xs], order)
        assert_same(getattr(jt, name)(carry(jt, xs, device), order), [x.float() for x in want])
    agree(lambda t, xs: t._foreach_max(xs), device, [-x.abs() for x in xs[:8]])


def test_a_norm_in_a_wider_dtype(device, full):
    agree(lambda t, xs: t._foreach_norm(xs, 2, t.float32), device, [x.bfloat16() for x in tensors(SHAPES)])
    agree(lambda t, xs: t._foreach_powsum(xs, 3, t.float64), device, tensors(SHAPES))


@pytest.mark.parametrize(
    "program",
    [
        lambda t, xs: t._foreach_add_(xs + xs[:2], 1),
        lambda t, xs: t._foreach_add_(xs, xs),
        lambda t, xs: t._foreach_add_(xs, xs[::-1]),
        lambda t, xs: t._foreach_add_([xs[0][n : n + 400] for n in range(0, 600, 150)], 1),
        lambda t, xs: t._foreach_add_(list(xs[0].view(10, 100)), list(xs[1].view(10, 100))),
        lambda t, xs: t._foreach_mul_(xs[1:] + [xs[0][:5], xs[0][10:]], xs[0][7]),
        lambda t, xs: t._foreach_mul_([xs[0][5], *xs[1:]], xs[0][5]),
    ],
)
def test_rows_that_share_memory_take_their_turns(program, device):
    agree(program, device, tensors([(1000,)] * 5))


def test_a_list_is_one_launch_and_its_table(device):
    xs = list(jt.zeros(16, 9, device=device))
    seen = []
    with watching(seen.append):
        assert jt._foreach_add_(xs, 1) is xs
    (call,) = seen
    assert len(make_plan(call.operator, call.arguments).steps) == 2
    # A manifest knows the operator by its name.
    assert units_of(Call(operator(call.operator.name), *call[1:])) == units_of(call)


def test_longer_lists_than_a_plan_takes(device, monkeypatch):
    monkeypatch.setattr(calls, "MOST_ROWS", 200)

    def program(t, xs):
        return t._foreach_mul_(xs, [float(n) for n in range(204)]), t._foreach_sqrt(xs)

    agree(program, device, tensors([(n % 5,) for n in range(204)]))


def test_a_list_may_span_devices(device):
    results = jt._foreach_add([jt.ones(2, device=device), jt.ones(3, device="meta"), jt.tensor(1.0)], 1)
    assert [each.device.type for each in results] == [device, "meta", "cpu"]
    assert (results[0].tolist(), results[2].item()) == ([2, 2], 2)


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        (lambda t, xs: t._foreach_sqrt_([]), "at least one tensor"),
        (lambda t, xs: t._foreach_add_(xs, xs[1:]), "an item for each of 5 tensors, not 4"),
        (lambda t, xs: t._foreach_add_(xs, [1, 2]), "an item for each of 5 tensors, not 2"),
        (lambda t, xs: t._foreach_mul_(xs, xs[0][:1]), "0-d tensor"),
        (lambda t, xs: t._foreach_addcmul_(xs, xs, xs, t.tensor(2.0)), "a vector on the CPU"),
        (lambda t, xs: t._foreach_add_([*xs, xs[0].long()], 0.5), "item 5: result type float32 can't be cast"),
        (lambda t, xs: t._foreach_add_(xs, [*xs[:4], xs[0].new_ones(4)]), "item 4: "),
        (lambda t, xs: t._foreach_add_([*xs, xs[0].new_ones(1).expand(2)], 1), "single memory location"),
        (lambda t, xs: t._foreach_add_([*xs, xs[0].new_ones(1).requires_grad_()], 1), "a leaf tensor"),
        (lambda t, xs: t._foreach_max([*xs, xs[0][:0]]), "item 5: the tensor is empty"),
        (lambda t, xs: t._foreach_norm([xs[0][:0]], np.inf), "no norm"),
    ],
)
def test_bad_lists_are_refused_before_any_write(program, problem, device):
    with pytest.raises(RuntimeError):
        program(torch, [torch.ones(3) for _ in range(5)])
    xs = [jt.ones(3, device=device) for _ in range(5)]
    with pytest.raises(RuntimeError, match=f"^_foreach_[a-z_]+: .*{problem}"):
        program(jt, xs)
    assert [each.tolist() for each in xs] == [[1, 1, 1]] * 5


def test_a_list_of_other_things_is_refused():
    xs = [jt.ones(3, device="meta")] * 2
    with pytest.raises(TypeError, match="_foreach_add: expected a number or a tensor, but got str"):
        jt._foreach_add(xs, [1, "2"])
    with pytest.raises(RuntimeError, match="expected 2 out tensors, but got 1"):
        jt.ops.aten._foreach_neg.out(xs, out=xs[:1])


def chain(t, xs, ys):
    zs = t._foreach_mul(xs, ys)
    t._foreach_add_(zs, ys[0][0], alpha=2)
    return [*t._foreach_maximum(zs, ys), *t._foreach_minimum(xs, [1.0, 0.5]), *t._foreach_clone(ys)]


def test_sparse_and_conjugate_tensors(device, cpu_or_full):
    def program(t, xs, zs):
        products = t._foreach_mul([each.conj() for each in zs], 2j)
        return products, [each.to_dense() for each in t._foreach_neg([xs[0].to_sparse(), *xs])]

    agree(program, device, tensors([(3, 2)] * 4), [torch.randn(3, dtype=torch.complex64) for _ in range(4)])


def test_gradients(device, cpu_or_full):
    def program(t, xs, ys):
        variables = [each.requires_grad_() for each in xs + ys]
        return t.autograd.grad(t.cat(chain(t, xs, ys)).sum(), variables)

    agree(
        program, device, [torch.tensor([1.0, -9, 3]), torch.tensor([0.5, 0])], [torch.ones(3), torch.tensor([0.0, 2])]
    )


def test_tangents(device, cpu_or_full):
    xs = [jt.tensor([1.0, 2.0], device=device), jt.tensor([3.0], device=device)]
    _, tangents = jvp(lambda *xs: jt._foreach_mul(xs, xs), xs, [jt.ones_like(x) for x in xs])
    assert [each.tolist() for each in tangents] == [[2, 4], [6]]


def test_a_write_under_no_grad_is_noticed_by_the_tape(device):
    xs = [jt.ones(2, device=device, requires_grad=True) for _ in range(4)]
    loss = (xs[3] * xs[3]).sum()
    with jt.no_grad():
        jt._foreach_add_(xs, 1)
    with pytest.raises(RuntimeError, match="_foreach_add_"):
        loss.backward()


def other_forms():
    group, steps, scale = optimizers.group, optimizers.steps, {"grad_scale": torch.tensor(4.0)}
    for name, arguments, options in [
        ("_fused_adamw", [*[group() for _ in range(5)], steps()], optimizers.ADAM),
        ("_fused_adagrad", [group(), group(), group(), steps()], optimizers.ADAGRAD),
        ("_fused_sgd", [group(), group(), group()], {**optimizers.SGD, "lr": 0.1}),
    ]:
        options = {**options, **scale, "found_inf": torch.tensor(0.0)}
        yield name, arguments, options
        yield f"{name}.out", arguments, {**options, "out": group()}
        yield f"{name}.tensor_lr", arguments, {**options, "lr": torch.tensor(0.1)}
    unscaled = [[*group(), torch.tensor([torch.inf])], torch.zeros(1), torch.tensor([0.5])]
    yield "_amp_foreach_non_finite_check_and_unscale", unscaled, {}
    yield "_amp_foreach_non_finite_check_and_unscale.out", unscaled, {"out": [*group(), torch.zeros(1)]}
    updated = [torch.tensor([8.0]), torch.ones(1, dtype=torch.int32), torch.zeros(1), 2.0, 0.5, 2]
    yield "_amp_update_scale", updated, {}
    yield "_amp_update_scale.out", updated, {"out": torch.zeros(1)}


@pytest.mark.parametrize("case", list(other_forms()), ids=lambda case: case[0])
def test_functional_and_out_forms(case, device):
    name, arguments, options = case

    def program(t, *arguments):
        keywords = carry(t, options, device if t is jt else "cpu")
        return overload_of(t, name)(*arguments, **keywords), keywords.get("out")

    agree(program, device, *arguments)


def test_unscaling_mixed_dtypes_and_a_tensor_twice(device):
    def program(t, xs, found_inf, factor):
        t._amp_foreach_non_finite_check_and_unscale_([*xs, xs[0]], found_inf, factor)
        t._amp_foreach_non_finite_check_and_unscale_([], found_inf, factor)

    agree(program, device, [torch.rand(3000), torch.full((40,), 6e4).half()], torch.zeros(()), torch.tensor(0.1))


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        (
            lambda x: jt._amp_foreach_non_finite_check_and_unscale_([x(2).long()], x(1), x(1)),
            "not implemented for int64",
        ),
        (lambda x: jt._amp_foreach_non_finite_check_and_unscale_([x(2)], x(2), x(1)), "found_inf must be a float32"),
        (lambda x: jt._amp_update_scale_(x(1), x(1), x(1), 2.0, 0.5, 2), "growth_tracker must be"),
        (lambda x: jt._fused_adagrad_([x(2)], [x(3)], [x(2)], [x(1)], **optimizers.ADAGRAD), r"grads\[0\]"),
        (lambda x: jt._philox_normal_(x(2).long(), x(2).to(jt.uint64)), "floating point"),
        (lambda x: jt._philox_normal_(x(2), x(3).to(jt.uint64)), r"shape \(\*batch, 2\)"),
        (lambda x: jt._philox_uniform_(x(3, 4), x(3, 2).to(jt.uint64)), "one dimension more"),
        (lambda x: jt._philox_uniform_(x(4), x(3, 2).to(jt.uint64)), "not broadcastable"),
    ],
)
def test_bad_operands(program, problem):
    with pytest.raises(RuntimeError, match=problem):
        program(lambda *shape: jt.empty(shape, device="meta"))


def train(t, params, options, gradient=lambda t, param, step: param.detach() - step):
    optimizer = t.optim.Adagrad(params, lr=0.1, **options)
    for step in range(3):
        for position, param in enumerate(params):
            param.grad = None if step == position else gradient(t, param, step)
        optimizer.step()
    return [[state["step"], state["sum"]] for state in optimizer.state.values()]


@pytest.mark.parametrize(
    "options", [{}, {"lr_decay": 0.5, "weight_decay": 0.1, "initial_accumulator_value": 0.3, "maximize": True}]
)
def test_adagrad(options, device):
    params = [*tensors(SHAPES), torch.rand(4, 6).t(), torch.empty(0), torch.randn(5, dtype=torch.complex64)]
    agree(lambda t, params: train(t, params, options), device, params)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
def test_adagrad_with_sparse_gradients(device, cpu_or_full):
    def gradient(t, param, step):
        if param.ndim == 1:
            return param.detach() - step
        rows = t.tensor([[step, 4, step][: 3 * (step != 1)]], dtype=t.int64, device=param.device)
        return t.sparse_coo_tensor(rows, param.detach()[: rows.numel()] + 1, param.shape)

    options = {"lr_decay": 0.5, "maximize": True}
    agree(lambda t, params: train(t, params, options, gradient), device, tensors([(6, 3), (4,), (5, 2)]))
    with pytest.raises(RuntimeError, match="not compatible with sparse gradients"):
        train(jt, [jt.ones(6, 3, device=device)], {"weight_decay": 0.1}, gradient)


@pytest.mark.parametrize("dtype", [jt.float64, jt.float16, jt.bfloat16], ids=str)
def test_philox_in_other_dtypes(dtype, device, full):
    philox.uniform(jt._philox_uniform_, device, dtype)
    philox.normal(jt._philox_normal_, device, dtype)


@pytest.mark.parametrize(("name", "distribution"), [("_philox_uniform", "uniform"), ("_philox_normal", "norm")])
def test_philox_distributions(name, distribution, device):
    keys = jt._philox_key_split(philox.keys_on(device)[0], 4).unsqueeze(1)
    template = jt.zeros(4, 5000, device=device)
    samples = getattr(jt.ops.aten, name)(template, keys).cpu().numpy()
    assert not template.cpu().numpy().any()
    assert scipy.stats.kstest(samples.ravel(), distribution).pvalue > 0.01
    assert np.abs(np.corrcoef(samples) - np.eye(4)).max() < 0.05
