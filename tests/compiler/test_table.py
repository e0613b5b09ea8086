"""Each case of the operator table, replayed on other values than it was traced with, forward and backward."""

import dataclasses

import numpy as np
import pytest

import jittensor as jt
from tests.compare import leaves
from tests.compiler.twins import plain
from tests.operators.table import load_cases
from tests.operators.test_table import inputs_for, scattered

SLICE = 12
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("--full")
    cases = [case for case in load_cases() if full or case.seed // 16 % SLICE == 0]
    pairs = [(case, dtype) for case in cases for dtype in case.dtypes_to_test(False)[: 1 + full]]
    metafunc.parametrize(("case", "dtype"), pairs, ids=[f"{case.name}-{dtype}" for case, dtype in pairs])


def outcome(function, case, dtype, device, arrange, differentiates):
    inputs = inputs_for(jt, case, dtype, device, arrange)
    pairs = zip(inputs, case.inputs, strict=True)
    variables = [x.requires_grad_() for x, declared in pairs if differentiates and not declared.constant]
    jt.manual_seed(case.seed)
    results = [
        each for each in leaves(function(*inputs)) if not isinstance(each, jt.Tensor) or each.layout is jt.strided
    ]
    outputs = [each for each in results if isinstance(each, jt.Tensor) and each.requires_grad]
    grads = (
        variables
        and outputs
        and jt.autograd.grad(outputs, variables, [x.detach() + 1 for x in outputs], allow_unused=True)
    )
    return plain([results, inputs, grads])


def test_a_replay_gives_the_eager_bits(case, dtype, device):
    def function(*inputs):
        return case.function(jt, *inputs)

    compiled, other = jt.compile(function), dataclasses.replace(case, name=case.name + "'")
    can_differentiate = case.grad > 0 and dtype in ("float32", "float64", "complex128")
    for way in ((lambda tensor: tensor, can_differentiate), (scattered, False)):
        expected = outcome(function, case, dtype, device, *way)
        try:
            outcome(function, other, dtype, device, *way)
            first = other
        except (RuntimeError, IndexError, ValueError):  # the case needs its own values
            first = case
        outcome(compiled, first, dtype, device, *way)
        np.testing.assert_equal(outcome(compiled, case, dtype, device, *way), expected)
