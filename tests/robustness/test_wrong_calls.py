"""Wrong calls give results or Python exceptions: never a crash, a hang or an access out of bounds."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import jittensor
from jittensor.core import state

PROGRAM = ("-m", "tests.robustness.wrong_calls")
# The slice for every run: a pattern for the operators, and one for the table's cases that give right calls of them.
SOME_OPERATORS = r"^(pad|patches|views)/|/(gather|index_select|scatter\.src|avg_pool2d|avg_pool2d_backward)$"
SOME_CASES = r"^(pad reflect 2d|pad replicate 1d|fold|gather|index_select|avg_pool2d)$"


def drive(*options, program=PROGRAM):
    """The problems that a run in the checked mode reports, and how many calls ended in each way."""
    done = subprocess.run(
        [sys.executable, *program, *map(str, options)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JITTENSOR_CHECKED": "1", "JITTENSOR_CUDA": "emulate", "JITTENSOR_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        check=True,
    )
    lines = list(map(json.loads, done.stdout.splitlines()))
    counts = sum([Counter(line.get("counts")) for line in lines], Counter())
    return [line for line in lines if "problem" in line], counts


def assert_sound(calls, *options):
    problems, counts = drive("--calls", calls, *options)
    assert problems == []
    assert counts.total() >= calls
    # Calls that all failed at the first check would show nothing.
    assert min(counts["result"], counts["error"]) > calls / 4


def test_a_slice():
    assert_sound(2000, "--operators", SOME_OPERATORS, "--cases", SOME_CASES)


@pytest.mark.parametrize("families", ["a-h", "i-o", "p-r", "s-z"])
def test_every_operator(families, request):
    if not request.config.getoption("--full"):
        pytest.skip("needs --full")
    assert_sound(25_000, "--operators", f"^[{families}]")


PLANTED = """
import ctypes
from jittensor.core.tensor import on_storage
from jittensor.kernels.views import direct
from tests.robustness import wrong_calls

def spin(*arguments):
    while True:
        pass

direct.alias = lambda x: ctypes.string_at(8, 8)
direct.unsqueeze = spin
direct.squeeze = lambda x: on_storage(x._spec, x._storage, 4096)
wrong_calls.SECONDS = 0.5
wrong_calls.main()
"""


def test_planted_faults_are_reported_with_their_calls():
    options = ("--calls", 3, "--operators", "/(alias|unsqueeze|squeeze)$", "--cases", "^$")
    problems, _ = drive(*options, program=("-c", PLANTED))
    found = {each["call"].partition("(")[0]: each["problem"] for each in problems}
    assert found == {"alias": "crash", "unsqueeze": "hang", "squeeze": "bad access"}


def vast(*shape):
    """Empty, with a dimension that no loop could get through."""
    return jittensor.empty([1 << 52 if size is ... else size for size in shape])


# Each of these once hung, left its buffers, or raised an exception that said nothing of the cause.
REFUSED = {
    "split": (lambda: vast(0, ...).split(2, 1), "parts"),
    "unbind": (lambda: vast(0, ...).unbind(1), "parts"),
    "chunk": (lambda: vast(0).chunk(1 << 40), "parts"),
    "tensor_split": (lambda: vast(0).tensor_split(1 << 40), "parts"),
    "randint": (lambda: jittensor.randint(2, (1,), dtype=jittensor.float8_e4m3fn), "not implemented for float8"),
    "randperm": (lambda: jittensor.randperm(2, dtype=jittensor.float8_e4m3fn), "not implemented for float8"),
    "set_": (lambda: vast(0).set_(jittensor.empty(0, layout=jittensor.sparse_coo)), "no single storage"),
}
ANSWERED = {
    "solve": (lambda: jittensor.linalg.solve(vast(2, 0, 0), vast(..., 1, 0, 2)), (1 << 52, 2, 0, 2)),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_call_that_is_refused(name):
    call, cause = REFUSED[name]
    with pytest.raises(RuntimeError, match=cause):
        call()


@pytest.mark.parametrize("name", ANSWERED)
def test_a_call_that_has_an_answer(name):
    call, shape = ANSWERED[name]
    assert call().shape == shape


def test_topk_reads_whole_vectors_within_its_scratch_memory(monkeypatch, request):
    """In a rising row every element is a candidate, so the room for them fills up."""
    monkeypatch.setenv("JITTENSOR_CHECKED", "1")
    request.addfinalizer(state.invalidate_plans)
    state.invalidate_plans()
    row = jittensor.tensor([float(each) for each in range(300)])
    for k in range(1, 17):
        assert row.topk(k).indices.tolist() == list(range(299, 299 - k, -1))


def test_an_operator_with_two_lists_on_the_tape():
    a, b = [jittensor.empty(shape, dtype=jittensor.float8_e4m3fn, device="meta") for shape in ((4, 32), (32, 8))]
    rows, columns = [jittensor.empty(shape, device="meta", requires_grad=True) for shape in ((4, 1), (1, 8))]
    product = jittensor.ops.aten._scaled_mm_v2(a, b, [rows], [1], [], [columns], [1], [], None, jittensor.float32)
    with pytest.raises(NotImplementedError, match="derivative"):
        product.backward(jittensor.ones_like(product))
