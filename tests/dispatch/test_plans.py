from types import SimpleNamespace

import pytest

import jittensor as jt
from jittensor.codegen import cache
from jittensor.core import devices
from jittensor.core.spec import Spec
from jittensor.core.tensor import allocate
from jittensor.dispatch import operator, plan_cache
from jittensor.dispatch.modes import Mode


def test_values_and_offsets_make_no_new_plan(monkeypatch):
    rows, planned = jt.ones(5, 7), []
    rows[0] * 0.5
    monkeypatch.setattr(plan_cache, "observers", [lambda op, arguments: planned.append(op)])
    assert [(rows[i] * (i + 0.5))[0].item() for i in range(5)] == [0.5, 1.5, 2.5, 3.5, 4.5]
    assert planned == []


def test_a_new_shape_compiles_nothing():
    jt.ones(3, 50).exp()
    before = cache.counters.compiles + cache.counters.loads
    jt.ones(2, 77, 301).exp()
    assert cache.counters.compiles + cache.counters.loads == before


def test_a_value_that_shapes_the_result_chooses_among_plans():
    assert [len(jt.arange(end)) for end in (3, 5, 3, 0, 5)] == [3, 5, 3, 0, 5]
    with pytest.raises(RuntimeError, match="arange: the bounds"):
        jt.arange(-1)


def test_nan_finds_the_plan_that_it_chose():
    planned = []
    cache = SimpleNamespace(add=lambda key, arguments: planned.append(key))
    branch = plan_cache._Branch(cache, None, SimpleNamespace(evaluate=lambda arguments: arguments[0]))
    branch.runners[plan_cache._branch_key(float("nan"))] = lambda value: "found"
    assert (branch(float("nan")), planned) == ("found", [])


def test_the_cache_of_plans_is_bounded(monkeypatch):
    monkeypatch.setattr(plan_cache, "MAX_PLANS", 4)
    for size in range(20):
        assert jt.ones(size).neg().tolist() == [-1] * size
    assert len(operator("neg").plans.runners) <= 4


def test_overlap_is_checked_at_every_call():
    x = jt.arange(6.0)
    x[:2].add_(x[4:])
    with pytest.raises(RuntimeError, match=r"add_: .*single memory location"):
        x[:2].add_(x[1:3])
    assert x.tolist() == [4, 6, 2, 3, 4, 5]


def test_an_overlapping_strided_input_is_read_before_it_is_written():
    x = jt.arange(8.0)
    x[2::2].add_(x[:-2:2])
    assert x.tolist() == [0, 1, 2, 3, 6, 5, 10, 7]


def test_a_missing_kernel_names_the_keys():
    sparse = allocate(Spec.of((2,), jt.float32, layout=devices.sparse_coo))
    with pytest.raises(NotImplementedError, match=r"exp: it has no kernel for SparseCPU, only for .*CPU.*Meta"):
        sparse.exp()


class Log(Mode):
    def __init__(self, label, calls):
        self.label, self.calls = label, calls

    def handle(self, op, arguments):
        self.calls.append((self.label, op.name))
        return op.call(*arguments)


def test_modes_see_calls_innermost_first_and_through_composites():
    x, calls = jt.ones(2, requires_grad=True), []
    with Log("outer", calls), Log("inner", calls):
        y = x.reshape(1, 2)
    x.exp()
    assert calls == [("inner", "view"), ("outer", "view")]
    assert y.requires_grad
