"""Each operator that PyTorch added or changed lately is declared as there, and has a numerical test."""

import pytest
import torch

import jittensor
from tests.operators.recent.calls import NAMES, load_checks, overload_of

CHECKS = load_checks()


@pytest.mark.parametrize("name", NAMES)
def test_recent_operator(name, device):
    overload = overload_of(jittensor, name)
    if hasattr(torch.ops.aten, name.partition(".")[0]):
        declared = "aten::" + str(overload._schema).removeprefix("aten::")
        assert torch._C.parse_schema(declared) == overload_of(torch, name)._schema
    assert CHECKS[name], "it has no numerical test in tests/operators/recent/"
    calls = []

    def operator(*args, **kwargs):
        calls.append(name)
        return overload(*args, **kwargs)

    operator._schema = overload._schema
    for check in CHECKS[name]:
        calls.clear()
        torch.manual_seed(0)
        check(operator, device)
        assert calls, f"{check.__name__} never called it"
