"""Every case in the table of operators under `vmap`, beside a plain loop: values, writes and derivatives."""

import re
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import jittensor as jt
from jittensor.func import grad, jvp, vjp, vmap
from tests.compare import TOLERANCES, leaves, short, to_numpy
from tests.operators.table import load_cases

CASES = load_cases()
SIZE = 3
# Without --full, one case in this many is run: always the same ones.
SLICE = 100
# What `vmap` cannot do, and says so.
REFUSED = re.compile(
    "needs the value of a batched|depends on a batched tensor's data|has no data of its own|only dense tensors can be "
    "batched|is random, so|cannot take batched tensors|as_strided cannot reach|its running statistics from every|"
    "cannot be changed inside vmap"
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("--full")
    chosen = [case for case in CASES if case.inputs and (full or case.seed % SLICE == 0)]
    if metafunc.function in (test_values, test_two_levels_with_the_batch_innermost):
        pairs = [(case, "float64" if "float64" in case.dtypes else case.dtypes[0]) for case in chosen]
    else:
        dtypes = ("float64", "complex128") if full else ("float64",)
        pairs = [(case, dtype) for case in chosen if case.grad for dtype in dtypes if dtype in case.dtypes]
    metafunc.parametrize(("case", "dtype"), pairs, ids=[f"{case.name}-{dtype}" for case, dtype in pairs])


def batches(case, dtype, device):
    rng = np.random.default_rng(case.seed)
    arrays = [np.stack([each.draw(rng, dtype) for _ in range(SIZE)]) for each in case.inputs]
    names = [each.dtype or dtype for each in case.inputs]
    return [jt.from_numpy(array).to(device, getattr(jt, name)) for array, name in zip(arrays, names, strict=True)]


def patterns(count):
    """All inputs batched, and each one alone."""
    alone = [tuple([0 if other == place else None for other in range(count)]) for place in range(count)]
    return dict.fromkeys([(0,) * count, *alone])


def results_of(case, *inputs):
    """Its results and, as it may write to them, its inputs."""
    inputs = [each.clone() for each in inputs]
    return [each for each in (*leaves(case.function(jt, *inputs)), *inputs) if isinstance(each, jt.Tensor)]


def looped(function, inputs, dims):
    samples = [[x if dim is None else x[index] for x, dim in zip(inputs, dims, strict=True)] for index in range(SIZE)]
    rows = [function(*sample) for sample in samples]
    if any(each.layout is not jt.strided or each.is_nested or each.is_quantized for each in rows[0]):
        pytest.skip("a result is not dense")
    return [list(column) for column in zip(*rows, strict=True)]


def assert_stacked(got, columns, case, dtype):
    assert len(got) == len(columns)
    for found, column in zip(got, columns, strict=True):
        wanted = jt.stack([each.detach() for each in column])
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        allowed = 100 * case.tolerance * max(TOLERANCES.get(short(found.dtype), 0), TOLERANCES.get(dtype, 0))
        np.testing.assert_allclose(to_numpy(found), to_numpy(wanted), rtol=allowed, atol=allowed)


@contextmanager
def skipping_refusals(case):
    try:
        yield
    except RuntimeError as error:
        if not REFUSED.search(str(error)):
            raise
        pytest.skip(f"{case.name}: {error}")


def compare(function, reference, case, dtype, device):
    """Under each pattern that `vmap` does not refuse."""
    whole, refusals = batches(case, dtype, device), []
    for dims in patterns(len(whole)):
        inputs = [x[0] if dim is None else x for x, dim in zip(whole, dims, strict=True)]
        wanted = looped(reference, inputs, dims)
        try:
            got = vmap(function, dims)(*inputs)
        except RuntimeError as error:
            if not REFUSED.search(str(error)):
                raise
            refusals.append(str(error))
        else:
            assert_stacked(got, wanted, case, dtype)
    if len(refusals) == len(patterns(len(whole))):
        pytest.skip(f"{case.name}: {refusals[0]}")


def test_values(case, dtype, device):
    compare(partial(results_of, case), partial(results_of, case), case, dtype, device)


def test_two_levels_with_the_batch_innermost(case, dtype, device):
    """The outer level maps the first input, and the inner one maps them all."""
    whole = batches(case, dtype, device)
    wanted = looped(partial(results_of, case), whole, (0,) * len(whole))

    def function(*inputs):
        return [each for each in (*leaves(case.function(jt, *inputs)), *inputs) if isinstance(each, jt.Tensor)]

    def inner(*inputs):
        return vmap(function, -1)(*[each.movedim(0, -1).clone(memory_format=jt.contiguous_format) for each in inputs])

    with skipping_refusals(case):
        got = vmap(inner, (0, *[None] * len(whole[1:])))(jt.stack([whole[0]] * 2), *whole[1:])
    assert_stacked([each[1] for each in got], wanted, case, dtype)


def split(case, inputs):
    """The inexact results as a function of the inputs that are differentiated, and those inputs."""
    places = [place for place, each in enumerate(case.inputs) if not each.constant]
    if not places:
        pytest.skip("no input is differentiated")

    def function(*variables):
        given = dict(zip(places, variables, strict=True))
        results = results_of(case, *[given.get(place, each) for place, each in enumerate(inputs)])
        return [each for each in results if each.is_floating_point() or each.is_complex()]

    return function, tuple([inputs[place] for place in places])


def weight_for(x):
    ramp = jt.arange(x.numel(), device=x.device).cos().view(x.shape)
    return (ramp * (1 + 0.5j) if x.is_complex() else ramp).to(x.dtype)


def weighted_sum(results):
    return sum([(x * weight_for(x)).sum().real for x in results])


def plain_gradients(case, *inputs):
    function, variables = split(case, inputs)
    variables = [each.detach().requires_grad_() for each in variables]
    results = function(*variables)
    if any(each.layout is not jt.strided or each.is_nested for each in results):
        pytest.skip("a result is not dense")
    return jt.autograd.grad(weighted_sum(results), variables)


def test_gradient_of_each_sample(case, dtype, device):
    def gradients(*inputs):
        function, variables = split(case, inputs)
        return grad(lambda given: weighted_sum(function(*given)))(variables)

    compare(gradients, partial(plain_gradients, case), case, dtype, device)


def test_gradient_of_the_batch(case, dtype, device):
    whole = batches(case, dtype, device)
    dims = (0,) * len(whole)
    wanted = looped(partial(plain_gradients, case), whole, dims)
    variables = [each.requires_grad_() for each in split(case, whole)[1]]

    def total(*inputs):
        function, given = split(case, inputs)
        return weighted_sum(function(*given))

    with skipping_refusals(case):
        got = jt.autograd.grad(vmap(total)(*whole).sum(), variables)
    assert_stacked(got, wanted, case, dtype)


def test_batches_of_cotangents_and_tangents(case, dtype, device):
    """As in `jacrev` and `jacfwd`: the primals are shared."""
    inputs = [each[0] for each in batches(case, dtype, device)]
    looped(partial(plain_gradients, case), inputs, [None] * len(inputs))
    function, variables = split(case, inputs)
    outputs, pull_back = vjp(function, *variables)
    products = [(lambda *rows: pull_back(list(rows)), outputs)]
    if case.forward_mode:
        products.append((lambda *rows: jvp(function, variables, rows)[1], variables))
    for product, like in products:
        rows = [jt.stack([weight_for(x) * 2, weight_for(x).square(), -jt.ones_like(x)]) for x in like]
        wanted = looped(product, rows, (0,) * len(rows))
        with skipping_refusals(case):
            got = vmap(product)(*rows)
        assert_stacked(got, wanted, case, dtype)
