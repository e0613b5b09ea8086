import inspect
import pickle

import pytest

import jittensor as jt
from jittensor.api import public
from jittensor.api.operators import offered
from jittensor.dispatch.binding import bind_function

EXPECTED = {
    "softmax": "(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Tensor | None = None) -> Tensor",
    "Tensor.squeeze": "(self, /, dim: int | Sequence[int] = ...) -> Tensor",
    "Tensor.permute": "(self, /, *dims: int | Sequence[int]) -> Tensor",
    "Tensor.uniform_": (
        "(self, from_: float = 0.0, /, to: float = 1.0, *, generator: Generator | None = None) -> Tensor"
    ),
    "nn.functional.pdist": "(input: Tensor, p: float = 2.0) -> Tensor",
    "linalg.qr": (
        "(A: Tensor, mode: str = 'reduced', *, out: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]"
    ),
}


@pytest.mark.parametrize("path", EXPECTED)
def test_signatures(path):
    assert str(inspect.signature(eval(f"jt.{path}"))) == EXPECTED[path]


def test_one_signature_admits_the_calls_of_every_overload():
    x = jt.empty(2, device="meta")
    calls = [
        (jt.sum, (x,), {}),
        (jt.sum, (), {"input": x, "dim": 0, "keepdim": True}),
        (jt.max, (x,), {"other": x}),
        (jt.arange, (3,), {"device": "meta"}),
        (jt.empty, (2, 3), {"requires_grad": True}),
        (x.view, (1, 2), {}),
        (x.view, (), {"dtype": jt.int32}),
    ]
    for function, arguments, keywords in calls:
        inspect.signature(function).bind(*arguments, **keywords)
        function(*arguments, **keywords)
    with pytest.raises(TypeError, match="dim"):
        inspect.signature(jt.softmax).bind(x)


def test_every_function_and_method_has_one():
    functions = [getattr(jt, name) for name in public.FUNCTIONS] + [getattr(jt.Tensor, n) for n in offered("method")]
    for module in (jt.nn.functional, jt.linalg, jt.fft, jt.special):
        functions += [each for name, each in vars(module).items() if not name.startswith("_")]
    for function in filter(inspect.isfunction, functions):
        assert not {"more", "keywords"} & inspect.signature(function).parameters.keys(), function


def test_it_is_made_late_and_then_behaves_as_any_other(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("jittensor.dispatch.signatures._parameters", None)
        function = bind_function("add", "function")
    signature = inspect.signature(function)
    assert signature == inspect.signature(jt.add) == pickle.loads(pickle.dumps(signature))
    assert str(signature.replace(parameters=[])) == "() -> Tensor"


def test_the_docstring_lists_the_overloads():
    assert "max.other(Tensor self, Tensor other)" in jt.max.__doc__ and "max.dim(Tensor self, int dim" in jt.max.__doc__
    assert jt.Tensor.exp_.__doc__.startswith("`exp`, in place.")
