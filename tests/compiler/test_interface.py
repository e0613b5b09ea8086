"""The ways to ask for compilation, and what a trace leaves behind."""

import copy
import gc
import pickle
import sys
import threading
import weakref

import pytest

import jittensor as jt
from jittensor import compiler, nn
from jittensor.core.storage import UntypedStorage
from jittensor.dispatch.tracing import TRACERS


class Scale(nn.Module):
    def __init__(self, factor=2.0):
        super().__init__()
        self.weight = nn.Parameter(jt.full((3,), factor))

    def forward(self, x):
        self.last = x * self.weight
        return self.last * self.weight


def test_methods_classes_and_builtins():
    class Layer(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        @jt.compile(fullgraph=False, mode="reduce-overhead")
        def forward(self, x):
            return x * self.factor

    model = nn.Sequential(*[Layer(1.0 + (n == 3)) for n in range(12)])
    assert [model(jt.ones(3)).tolist() for _ in range(2)] == [[2, 2, 2]] * 2
    assert Layer.forward._compiled.trace_count == 12
    assert compiler.explain(model[0], jt.ones(3)).op_count == 1
    cls = type("Mine", (Scale,), {})
    assert jt.compile(cls) is cls
    layer, product = cls(), jt.compile(jt.mul)
    assert [product(layer(jt.ones(3)), 2.0).tolist() for _ in range(3)] == [[8, 8, 8]] * 3
    assert cls.forward._compiled.trace_count == product._compiled.trace_count == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("wrap", [jt.compile, compiler.disable])
def test_a_copy_uses_its_own_weights(wrap, duplicate):
    model = wrap(Scale())
    with jt.no_grad():
        [model(jt.ones(3)) for _ in range(3)]
        other = duplicate(model)
        other.weight.add_(1)
        assert [each(jt.ones(3))[0].item() for each in (other, model, other, other)] == [9, 4, 9, 9]


def test_stances():
    f = jt.compile(lambda x: (x * 2.0, compiler.is_compiling()))
    assert not compiler.set_stance("force_eager")(f)(jt.ones(3))[1]
    assert f(jt.ones(3))[1]
    with compiler.set_stance("eager_on_recompile"):
        assert [f(jt.ones(size))[1] for size in (3, 4)] == [True, False]
    with compiler.set_stance("fail_on_recompile"), pytest.raises(RuntimeError, match="needs a trace"):
        f(jt.ones(4))
    assert f(jt.ones(4))[1]
    with pytest.raises(ValueError, match="set_stance"):
        compiler.set_stance("bold")


def test_a_result_that_is_assumed_constant():
    calls = []
    get = compiler.assume_constant_result(lambda: (calls.append(1), jt.ones(3), jt.ones(3).sum().item()))
    f = jt.compile(lambda x: x * (got := get())[1] * got[2], fullgraph=True)
    assert [f(jt.ones(3)).tolist() for _ in range(3)] == [[3, 3, 3]] * 3
    assert calls == [1]


def test_a_warning_points_at_the_call():
    model = jt.compile(nn.Sequential(compiler.disable(nn.Identity())))
    with pytest.warns(UserWarning, match="calls Identity, which is marked") as caught:
        model(jt.ones(3))
    assert [each.filename for each in caught] == [__file__]


def test_explain_shows_a_traced_backward_pass():
    model = jt.compile(Scale())
    assert not compiler.explain(model, jt.ones(3)).backward_steps
    model(jt.ones(3)).sum().backward()
    assert "Replay of the backward pass\n  mul" in str(compiler.explain(model, jt.ones(3)))


def test_nothing_is_kept_alive():
    model, kept = jt.compile(Scale()), []
    gc.disable()
    try:
        for _ in range(6):
            out = model(x := jt.ones(3, requires_grad=True))
            kept += [weakref.ref(each) for each in (x, out, model.last)]
        assert not any(each() for each in kept[:-3])
        assert len(out.grad_fn.next_functions) == 2  # none leads to the last call's history
    finally:
        gc.enable()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_exception_leaves_no_tracing_behind(error):
    def f(x):
        x * 2.0
        raise error

    address = vars(UntypedStorage)["address"]
    with pytest.raises(error):
        jt.compile(f)(jt.ones(3))
    assert (sys.getprofile(), TRACERS, vars(UntypedStorage)["address"]) == (None, {}, address)
    assert not compiler.is_compiling()


def test_threads_share_a_function():
    f, results = jt.compile(lambda x: x * 2.0, fullgraph=True), {}

    def work(n):
        results[n] = {f(jt.full((3,), float(n)))[0].item() for _ in range(50)}

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    [each.start() for each in threads]
    [each.join() for each in threads]
    assert results == {n: {2 * n} for n in range(4)}
