"""PyTorch's `library`. Most programs here run on both, and must agree."""

import copy
import pickle
from collections.abc import Sequence
from typing import Optional

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor import library
from jittensor.dispatch.modes import Mode


def agree(program):
    assert program(jt) == program(torch)


def test_schemas_are_inferred_alike():
    def program(t):
        def function(
            x: t.Tensor, a: int, b: float, c: bool, d: str, e: Optional[t.Tensor], f: list[t.Tensor], g: Sequence[int],  # noqa: UP045
            h: list[t.Tensor | None], i: int | float | bool, j: list[float] | None = None, k: int | None = 3,
            m: str = "text", n: t.dtype = t.float32, o: t.device = t.device("cpu"), *, p: float = 1.5,  # noqa: B008
        ) -> tuple[t.Tensor, list[t.Tensor], int, float, bool]: ...  # fmt: skip

        def writer(x: t.Tensor, y: list[t.Tensor]) -> None: ...

        infer = t.library.infer_schema
        return infer(function, mutates_args=("x", "e", "f")), infer(writer, mutates_args="unknown", op_name="w")

    agree(program)


def test_numpy_inside_with_a_derivative_of_lists_and_keywords():
    def program(t):
        seen = []

        @t.library.custom_op("checks::products", mutates_args=())
        def products(x: t.Tensor, others: list[t.Tensor], sizes: list[int], *, k: float = 1.0) -> list[t.Tensor]:
            seen.append((t.is_grad_enabled(), sizes, k))
            return [t.from_numpy(x.detach().numpy() * each.detach().numpy() * k) for each in others]

        def setup_context(ctx, inputs, keyword_only_inputs, output):
            ctx.save_for_backward(inputs[0], *inputs[1])
            ctx.k = keyword_only_inputs["k"]

        def backward(ctx, grads):
            x, *others = ctx.saved_tensors
            seen.append(ctx.needs_input_grad[:2])
            by_x = sum(grad * each for grad, each in zip(grads, others, strict=True)) * ctx.k
            return by_x, [grad * x * ctx.k for grad in grads], None

        products.register_autograd(backward, setup_context=setup_context)
        x, y, z = (t.tensor([1.0, each], dtype=t.float64, requires_grad=each < 4) for each in (2, 3, 4))
        first, second = t.ops.checks.products(x, [y, z], (5,), k=2)
        first += 1  # nothing saved it
        (slope,) = t.autograd.grad((first * second).sum(), x, create_graph=True)
        return seen, [each.tolist() for each in (first, second, slope, *t.autograd.grad(slope.sum(), (x, y)))]

    agree(program)


def test_writes_count_a_version():
    def program(t):
        @t.library.custom_op("checks::fill", mutates_args=("x",), device_types="cpu")
        def fill(x: t.Tensor, value: float) -> None:
            x.numpy()[:] = value

        x = t.tensor([1.0, 2.0])
        return fill(x, 3), x.tolist(), x._version, fill(t.empty(2, device="meta"), 1)

    agree(program)
    with pytest.raises(RuntimeError, match="history is being recorded"):
        jt.ops.checks.fill(jt.tensor([1.0], dtype=jt.float64, requires_grad=True) * 2, 3)


def test_define_impl_and_library():
    def program(t):
        lib = t.library.Library("checks_lib", "DEF")
        names = [lib.define("twice(Tensor x) -> Tensor"), lib.define("twice.both(Tensor x, int n) -> (Tensor, int)")]
        lib.impl("twice", lambda x: x * 2)
        lib.impl("twice.both", lambda x, n: (x * 2, n * 2), "CPU")
        t.library.register_fake("checks_lib::twice.both", lambda x, n: (x.new_empty(n), n), lib=lib)
        t.library.define("checks_lib::thrice", "(Tensor x) -> Tensor", lib=lib)
        t.library.impl("checks_lib::thrice", "default", lambda x: x * 3, lib=lib)
        t.library.register_autograd("checks_lib::thrice", lambda ctx, grad: grad * 5, lib=lib)
        ops, x = t.ops.checks_lib, t.tensor([1.0], dtype=t.float64, requires_grad=True)
        ops.thrice.default(ops.twice(x)).sum().backward()
        both, meta = ops.twice(x.detach(), 4), t.empty(1, device="meta")
        shapes = [tuple(each.shape) for each in (ops.twice.both(meta, 4)[0], ops.thrice(meta))]
        return names, ops.twice.overloads(), x.grad.item(), both[0].item(), both[1], shapes, hasattr(ops, "absent")

    agree(program)


@pytest.fixture
def negate():
    @library.custom_op("checks::negate", mutates_args=(), device_types="cpu")
    def negate(x: jt.Tensor) -> jt.Tensor:
        return jt.from_numpy(-x.detach().numpy()).reshape(x.shape)

    return negate


def test_modes_see_the_call_and_not_its_inside(negate):
    seen = []

    class Listing(Mode):
        def handle(self, operator, arguments):
            seen.append((operator.schema.name, operator.entry.tags))
            return operator.call(*arguments)

    negate.register_autograd(lambda ctx, grad: -grad)
    inputs = [jt.tensor([1.0], requires_grad=each) for each in (False, True)]
    with Listing():
        results = [negate(x) for x in inputs]
    assert seen == [("negate", ("opaque",))] * 2
    assert [each.requires_grad for each in results] == [False, True]


def test_what_is_missing_is_named_until_it_is_registered(negate):
    x = jt.tensor([1.0], dtype=jt.float64, requires_grad=True)
    with pytest.raises(RuntimeError, match="negate: no autograd formula"):
        negate(x).sum().backward()
    with pytest.raises(NotImplementedError, match="register_fake"):
        negate(x.to("meta"))
    with pytest.raises(NotImplementedError, match="no kernel for CUDA"):
        negate(jt.empty(1, device="cuda"))
    assert all(
        outcome != "SUCCESS"
        for name, outcome in library.opcheck(negate, (x,), raise_exception=False).items()
        if name != "test_schema"
    )
    negate.register_kernel("cuda")(lambda x: x.new_empty(5))
    negate.register_fake(jt.empty_like)
    negate.register_autograd(lambda ctx, grad: -grad)
    assert negate(jt.empty(1, device="cuda")).shape == (5,)
    assert set(library.opcheck(jt.ops.checks.negate, (x,)).values()) == {"SUCCESS"}
    negate.register_kernel("cpu", lambda x: x.add_(1).clone())
    with pytest.raises(RuntimeError, match="it writes to x"):
        library.opcheck(negate, (x,))


def test_a_tape_keeps_the_definition_that_it_ran(negate):
    negate.register_autograd(lambda ctx, grad: -grad)
    x = jt.tensor([1.0], dtype=jt.float64, requires_grad=True)
    before = jt.ops.checks.negate(x)
    library.custom_op("checks::negate", lambda x, y: x + y, mutates_args=(), schema="(Tensor x, int y=3) -> Tensor")
    before.sum().backward()
    assert (x.grad.item(), negate(x).item(), jt.ops.checks.negate(x, 4).item()) == (-1, -1, 5)
    assert copy.deepcopy(negate) is negate
    assert pickle.loads(pickle.dumps(jt.ops.checks.negate)) is jt.ops.checks.negate


@pytest.mark.parametrize(
    ("body", "cause"),
    [(lambda x: x, "share memory"), (lambda x: x[:1], "share memory"), (lambda x: np.ones(2), "must return Tensor")],
)
def test_results_are_checked(body, cause):
    with pytest.raises(RuntimeError, match=f"bad: .*{cause}"):
        library.custom_op("checks::bad", body, mutates_args=(), schema="(Tensor x) -> Tensor")(jt.empty(2))


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("aten::add", "(Tensor x) -> Tensor"),
        ("jittensor::assign_", "(Tensor x) -> Tensor"),
        ("add", "(Tensor x) -> Tensor"),
        ("checks::__class__", "(Tensor x) -> Tensor"),
        ("checks::a\nimport os", "(Tensor x) -> Tensor"),
        ("checks::a", "b(Tensor x) -> Tensor"),
        ("checks::a", "(Tensor x, int n=print(1)) -> Tensor"),
        ("checks::a", "(Tensor x, int n=unknown) -> Tensor"),
        ("checks::a", "(Thing x) -> Tensor"),
        ("checks::a", "(Tensor(a) x) -> Tensor(a)"),
    ],
)
def test_bad_names_and_schemas_define_nothing(name, schema):
    with pytest.raises(ValueError, match=r"built in|must be|malformed|unknown|supported|alias|without a name"):
        library.define(name, schema)
    assert not hasattr(jt.ops.checks, "a")


def test_built_in_operators_cannot_be_changed():
    for change in (
        lambda: library.Library("aten", "IMPL"),
        lambda: library.impl("aten::add.Tensor", "cpu", print),
        lambda: library.register_fake(jt.ops.aten.add.Tensor, print),
        lambda: library.pointwise("aten::exp"),
    ):
        with pytest.raises(ValueError, match=r"built in|expected an operator made by"):
            change()


def test_text_in_a_schema_stays_text():
    @library.custom_op("checks::length", mutates_args=())
    def length(x: jt.Tensor, text: str = "\"), {0} \\n\n'") -> int:
        return len(text)

    assert length(jt.empty(1)) == len(length.__wrapped__.__defaults__[0])


def test_transforms_use_the_registered_rules(negate):
    x, sizes = jt.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), []
    assert jt.vmap(negate)(x).tolist() == (-x).tolist()
    negate.register_autograd(lambda ctx, grad: -grad)

    @negate.register_vmap
    def _(info, in_dims, x):
        sizes.append((info.batch_size, x.shape[in_dims[0]]))
        return negate(x), in_dims[0]

    assert jt.vmap(jt.func.grad(lambda row: negate(row).sum()), in_dims=1)(x).tolist() == [[-1, -1]] * 3
    assert sizes == [(3, 3)]
    with pytest.raises(NotImplementedError, match="negate: it has no forward-mode derivative"):
        jt.func.jvp(negate, (x,), (x,))
