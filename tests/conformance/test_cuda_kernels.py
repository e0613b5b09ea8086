"""Every operator has a CUDA kernel, and the table's cases compile soundly for real devices.

The table differentiates in float64 alone, so here each case is planned, forward and backward, in float32 and halves.
"""

import pytest

import jittensor
from jittensor.cli.calls import moved, uses_cuda, watching
from jittensor.cli.cuda import DEVICE
from jittensor.core import devices
from jittensor.dispatch import table
from tests.cuda import soundness
from tests.operators.table import load_cases
from tests.operators.test_table import inputs_for, pull_back, scattered

HALVES = ("float16", "bfloat16")
# Without --full, one case in this many is planned with odd strides too.
SCATTERED_SLICE = 8


def test_every_operator_with_a_cpu_kernel_has_a_cuda_one():
    with_kernels = [each for each in table.all_operators() if "CPU" in each.backends]
    assert len(with_kernels) > 200
    assert [each.name for each in with_kernels if "CUDA" not in each.backends] == []


def test_the_search_for_kernels_finds_both_kinds():
    assert {"pointwise.cuda.map_chunk", "creation.portable._arange"} < soundness.every_kernel()


def calls_of(case, dtype, arrange, device):
    calls = []
    with watching(calls.append):
        inputs = inputs_for(jittensor, case, dtype, device, arrange)
        pairs = zip(inputs, case.inputs, strict=True)
        variables = [
            x.requires_grad_() for x, each in pairs if case.grad and x.is_floating_point() and not each.constant
        ]
        pull_back(jittensor, case.function(jittensor, *inputs), variables, device, 0, create_graph=False)
    return [moved(call, DEVICE, only=devices.META) for call in calls]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_the_kernels_of_a_case_are_sound(case, architectures, pytestconfig):
    if not architectures:
        pytest.skip("needs --architectures")
    full = pytestconfig.getoption("--full")
    halves = [each for each in HALVES if each in case.dtypes]
    dtypes = [case.dtypes[0], *(halves if full or not halves else [halves[case.seed % len(halves)]])]
    variants = [(dtype, lambda tensor: tensor) for dtype in (*dtypes, *case.dtypes_to_test(False) * full)]
    variants += [(dtypes[0], scattered)] * (full or case.seed // 2 % SCATTERED_SLICE == 0)
    # The meta device makes the same calls with nothing to compile or run, unless values decide them.
    try:
        calls = [call for each in variants for call in calls_of(case, *each, "meta" if case.meta else "cuda")]
    except NotImplementedError:
        calls = [call for each in variants for call in calls_of(case, *each, "cuda")]
    soundness.check([], list(filter(uses_cuda, calls)), architectures, full)
