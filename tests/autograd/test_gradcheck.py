"""`gradcheck` passes right derivatives and finds each kind of wrong one; `functional` is strict when asked."""

import pytest

import jittensor as jt
from jittensor.autograd import Function, functional, gradcheck, gradgradcheck
from jittensor.autograd.gradcheck import GradcheckError

EVERYTHING = {"check_forward_ad": True, "check_batched_grad": True, "check_batched_forward_grad": True}


@pytest.fixture
def x(device):
    jt.manual_seed(0)
    return jt.randn(2, 2, dtype=jt.float64, device=device, requires_grad=True)


def square(backward=lambda x, grad: 2 * x * grad, jvp=lambda x, tangent: 2 * x * tangent, materializes=True):
    class Square(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            ctx.set_materialize_grads(materializes)
            return x * x

    Square.backward = staticmethod(lambda ctx, grad: backward(*ctx.saved_tensors, grad))
    Square.jvp = staticmethod(lambda ctx, tangent: jvp(*ctx.saved_tensors, tangent))
    return Square.apply


@pytest.mark.parametrize("fast_mode", [False, True])
def test_right_derivatives_pass(x, fast_mode):
    def several(x, scale, z):
        return square()(x) * scale, x.argmax(), (z * x).conj() * z, z.real

    z, before = jt.randn(2, dtype=jt.complex128, device=x.device, requires_grad=True), x.tolist()
    assert gradcheck(several, (x, 2.0, z), fast_mode=fast_mode, **EVERYTHING)
    assert gradgradcheck(several, (x, 2.0, z), fast_mode=fast_mode, gen_non_contig_grad_outputs=True)
    assert gradgradcheck(lambda x: x.exp() * x, x, check_fwd_over_rev=True, check_batched_grad=True)
    assert gradcheck(lambda _: x.sin(), x, fast_mode=fast_mode)  # reached by a closure, as a parameter is
    assert x.tolist() == before
    assert x.grad is None


@pytest.mark.parametrize("fast_mode", [False, True])
def test_wrong_derivatives_fail(x, fast_mode):
    noise = iter(range(1000))
    for message, function in {
        "output 0 with respect to input 0,\n": square(lambda x, grad: 2.1 * x * grad),
        "Jacobian mismatch": lambda x: x.detach() * 2,
        "forward mode": square(jvp=lambda x, tangent: x * tangent),
        "not reentrant": square(lambda x, grad: 2 * x * grad + next(noise) * 1e-9),
        "not multiplied": square(lambda x, grad: 2 * x * grad + 1e-9),
        "batched backward": square(lambda x, grad: 2 * x * grad + 0 * grad.sum().item()),
    }.items():
        with pytest.raises(GradcheckError, match=message):
            gradcheck(function, x, fast_mode=fast_mode, **EVERYTHING)
    assert not gradcheck(square(lambda x, grad: grad), x, raise_exception=False, fast_mode=fast_mode)
    assert not gradgradcheck(square(lambda x, grad: 2 * x.detach() * grad), x, raise_exception=False)


def test_a_missing_conjugate_fails(x):
    assert not gradcheck(square(), jt.complex(x, x).detach().requires_grad_(), raise_exception=False)


def test_unsuitable_inputs(x):
    with pytest.raises(ValueError, match="require grad"):
        gradcheck(jt.sin, x.detach())
    with pytest.raises(RuntimeError, match="stride 0"):
        gradcheck(jt.sin, x[:1].expand(2, 2))
    with pytest.warns(UserWarning, match="double precision"):
        gradcheck(jt.neg, x.detach().float().requires_grad_(), eps=0.125)


def test_bad_calls_of_functional(x):
    for message, call in {
        "independent of input 1": lambda: functional.jacobian(lambda a, b: a * 2, (x, x), strict=True),
        "independent of the inputs": lambda: functional.hessian(jt.sum, x, strict=True),
        "cannot be used together": lambda: functional.jacobian(jt.sin, x, strict=True, vectorize=True),
        "needs vectorize": lambda: functional.jacobian(jt.sin, x, strategy="forward-mode"),
        "single element": lambda: functional.hessian(jt.sin, x),
        "v can only be None": lambda: functional.vjp(jt.sin, x),
        "invalid size": lambda: functional.jvp(jt.sin, x, x[0]),
        "must be a Tensor": lambda: functional.jacobian(jt.sin, [x]),
        "differ in size": lambda: jt.autograd.grad([x[0], x[1]], x, [x, x[:1]], is_grads_batched=True),
    }.items():
        with pytest.raises((RuntimeError, TypeError), match=message):
            call()
