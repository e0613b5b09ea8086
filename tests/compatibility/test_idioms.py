"""What well-known programs use beyond the documented API, and the errors for a newcomer's mistakes."""

import importlib
import sys

import numpy as np
import pytest
import torch

import jittensor
from jittensor.nn.attention.flex_attention import create_block_mask

pytestmark = pytest.mark.filterwarnings("ignore:.*size_average")


def flattened(t):
    x, y = t.tensor([[1.0, 2.0], [3.0, 4.0]]), t.tensor(5.0)
    flat = t._utils._flatten_dense_tensors([x.t(), y])
    parts = t._utils._unflatten_dense_tensors(flat, [x, y])
    return flat, parts, parts[0].data_ptr() == flat.data_ptr(), t._utils._flatten_dense_tensors([x])._base is x


def older_reductions(t):
    flags = None, True, False, 1, 0, np.False_
    return [t.nn.MSELoss(size_average, reduce).reduction for size_average in flags for reduce in flags]


@pytest.mark.parametrize("case", [flattened, older_reductions])
def test_as_pytorch(case):
    assert repr(case(jittensor)) == repr(case(torch))


def test_the_older_names_of_the_compiler():
    layer = jittensor.nn.Identity()
    compiled = jittensor._dynamo.optimize("eager", nopython=True)(layer)
    assert compiled._orig_mod is layer and compiled._compiled.fullgraph
    assert type(compiled) is jittensor._dynamo.OptimizedModule is jittensor._dynamo.eval_frame.OptimizedModule


def test_preparing_to_profile_and_to_fail():
    assert jittensor.profiler._utils._init_for_cuda_graphs() is None
    assert importlib.import_module("jittensor.distributed.elastic.multiprocessing.errors").record(abs)(-1) == 1


def test_a_trace_holds_for_another_block_mask_that_is_alike():
    def causal(batch, head, query, key):
        return query >= key

    def run(mask_mod, length):
        return first_rows(x, create_block_mask(mask_mod, 1, 1, length, length)).shape[0]

    x = jittensor.empty(8)
    first_rows = jittensor.compile(lambda x, mask: x[: mask.seq_lengths[0] + (mask.mask_mod is causal)], fullgraph=True)
    assert [run(causal, 4), run(causal, 4), run(causal, 4)] == [5, 5, 5] and first_rows._compiled.trace_count == 1
    assert [run(causal, 2), run(max, 4)] == [3, 4]


def test_asking_whether_a_module_is_imported_leaves_a_function_compiled():
    importlib.import_module("numpy.random")
    turned = jittensor.compile(lambda x: x.t() if "numpy" in sys.modules else x, fullgraph=True)
    assert [turned(jittensor.empty(2, 3)).shape for _ in range(3)] == [(3, 2)] * 3
    assert turned._compiled.trace_count == 1


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda m: jittensor.optim.Adam(m), TypeError, r"Adam: .* model.parameters\(\), got Linear"),
        (lambda m: jittensor.optim.SGD(m.parameters), TypeError, r"SGD: .* model.parameters\(\), got method"),
        (lambda m: jittensor.optim.AdamW(m.parameters(), "1e-3"), TypeError, "AdamW: lr must be a number, got '1e-3'"),
        (lambda m: jittensor.nn.MSELoss(m.weight, m.weight), RuntimeError, "MSELoss: .* make a loss module first"),
        (lambda m: jittensor.utils.data.TensorDataset(np.ones(2)), TypeError, "TensorDataset: .* got ndarray"),
        (lambda m: jittensor.utils.data.TensorDataset(m.weight, m.weight.t()), AssertionError, r"lengths are \[2, 3\]"),
    ],
)
def test_a_mistake_is_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(jittensor.nn.Linear(3, 2, device="meta"))
