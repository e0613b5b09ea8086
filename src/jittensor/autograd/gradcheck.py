"""Checking derivatives against finite differences. A complex element counts as two real ones."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from jittensor.autograd import engine
from jittensor.autograd.forward import ForwardMode, without_tangents
from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import enable_grad
from jittensor.autograd.jacobians import basis
from jittensor.core import devices, dtypes
from jittensor.core.random import Generator
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


class GradcheckError(RuntimeError):
    """A derivative is not what it should be."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _is_inexact(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.category >= dtypes.FLOATING


def _coordinates(tensor: Tensor) -> Tensor:
    """A copy of its elements as a vector of float64, on the CPU."""
    tensor = tensor.detach().resolve_conj()
    return (
        (aten.view_as_real(tensor) if tensor.is_complex() else tensor)
        .to(devices.CPU, dtypes.float64, copy=True)
        .reshape(-1)
    )


def _shaped_like(coordinates: Tensor, like: Tensor) -> Tensor:
    values = aten.view_as_complex(coordinates.view(-1, 2)) if like.is_complex() else coordinates
    return values.view(like.shape).to(like.device, like.dtype)


def _length(tensor: Tensor) -> int:
    return tensor.numel() * (1 + tensor.is_complex())


class _Checker:
    def __init__(self, func: Callable[..., Any], inputs: tuple[Any, ...], fast_mode: bool, **limits: float) -> None:
        self.func, self.inputs, self.fast_mode, self.limits = func, inputs, fast_mode, limits
        self.places = [place for place, each in enumerate(inputs) if isinstance(each, Tensor) and each.requires_grad]
        self.variables: list[Tensor] = [inputs[place] for place in self.places]
        self._check_inputs()
        self.generator = Generator().manual_seed(0)
        self.outputs = self.run(inputs)
        self.directions = [list(self._probes(each)) for each in self.variables]
        self.weights = [list(self._probes(each)) for each in self.outputs]
        # For each input and output, a row for each weight and a column for each direction.
        self.numerical = [self._columns(number, self._difference) for number in range(len(self.variables))]

    def _check_inputs(self) -> None:
        if not self.variables:
            raise ValueError("gradcheck: it expects at least one input tensor to require grad, but none does")
        for place, each in zip(self.places, self.variables, strict=True):
            if each._spec.prefix:
                raise NotImplementedError(
                    f"gradcheck: input {place} is {each._spec}, but only dense ones are supported"
                )
            if each._spec.is_expanded:
                raise RuntimeError(f"gradcheck: input {place} has a dimension with stride 0; call contiguous() on it")
            if each.dtype not in (dtypes.float64, dtypes.complex128):
                message = (
                    f"gradcheck: input {place} requires grad and is not of double precision, so the check may fail"
                )
                warnings.warn(message, stacklevel=5)

    def run(self, inputs: Sequence[Any]) -> list[Tensor]:
        return [x.to_dense() if x._spec.prefix else x for x in _as_tuple(self.func(*inputs)) if _is_inexact(x)]

    def _probes(self, like: Tensor) -> Iterator[Tensor]:
        """Unit vectors: one at random, or one for each coordinate."""
        vector = aten.rand((_length(like),), generator=self.generator, dtype=dtypes.float64)
        if self.fast_mode and len(vector):
            yield _shaped_like(vector / vector.square().sum().sqrt(), like)
            return
        for place in range(len(vector)):
            yield _shaped_like(basis([vector], place, place + 1)[0][0], like)

    def _difference(self, number: int, direction: Tensor) -> list[Tensor]:
        """The input itself is moved, as the function may reach it in another way, such as through its module."""
        data, eps = self.variables[number].data, self.limits["eps"]
        original, sides = data.clone(), []
        try:
            for step in (eps, -eps):
                data.copy_(original + direction * step)
                sides.append([_coordinates(each) for each in self.run(self.inputs)])
        finally:
            data.copy_(original)
        return [(after - before) / (2 * eps) for after, before in zip(*sides, strict=True)]

    def tangents(self, number: int, direction: Tensor) -> list[Tensor]:
        variable, mode = self.variables[number], ForwardMode()
        dual = without_tangents(variable.detach().clone())
        mode.set_tangent(dual, direction)
        with mode:
            outputs = self.run([dual if each is variable else each for each in self.inputs])
        found = [mode.tangent(each) for each in outputs]
        return [aten.zeros_like(x) if each is None else each for each, x in zip(found, outputs, strict=True)]

    def _columns(self, number: int, derive: Callable[[int, Tensor], list[Tensor]]) -> list[Tensor]:
        columns = [derive(number, direction) for direction in self.directions[number]]
        return [self._projected([each[at] for each in columns], weights).t() for at, weights in enumerate(self.weights)]

    def _projected(self, vectors: Sequence[Tensor], probes: Sequence[Tensor]) -> Tensor:
        if not vectors or not probes:
            return aten.zeros((len(vectors), len(probes)), dtype=dtypes.float64)
        rows = aten.stack([_coordinates(each) for each in vectors])
        return rows @ _coordinates(probes[0]).unsqueeze(1) if self.fast_mode else rows

    def gradients(self, output: Tensor, weight: Tensor) -> list[Tensor]:
        found = [None] * len(self.variables)
        if output.requires_grad:
            found = engine.grad(output, self.variables, weight, retain_graph=True, allow_unused=True)
        pairs = zip(found, self.variables, strict=True)
        return [aten.zeros_like(x) if g is None else g.to_dense() if g._spec.prefix else g for g, x in pairs]

    def compare(self, mode: str, found: Tensor, output: int, number: int) -> None:
        expected = self.numerical[number][output]
        if not aten.allclose(found, expected, self.limits["rtol"], self.limits["atol"]):
            raise GradcheckError(
                f"Jacobian mismatch for output {output} with respect to input {self.places[number]}{mode},\n"
                f"numerical:{expected.t()}\nanalytical:{found.t()}"
            )

    def check_backward(self) -> None:
        # An output that is off the tape is not meant to be differentiated, unless all are.
        has_live = any(each.requires_grad for each in self.outputs)
        for at, output in enumerate(self.outputs):
            if has_live and not output.requires_grad:
                continue
            rows, again = ([self.gradients(output, weight) for weight in self.weights[at]] for _ in range(2))
            for number, directions in enumerate(self.directions):
                found, repeated = (self._projected([row[number] for row in each], directions) for each in (rows, again))
                self.compare("", found, at, number)
                if not aten.allclose(found, repeated, 0.0, self.limits["nondet_tol"]):
                    raise GradcheckError(
                        "Backward is not reentrant: two passes gave gradients that differ by more than nondet_tol"
                    )
            if any(each.any() for each in self.gradients(output, aten.zeros_like(output))):
                raise GradcheckError(f"backward not multiplied by grad_output, for output {at}")

    def check_forward(self) -> None:
        for number in range(len(self.variables)):
            for at, found in enumerate(self._columns(number, self.tangents)):
                self.compare(", computed with forward mode", found, at, number)

    def check_undefined(self) -> None:
        """No gradient for an output must do what a gradient of zeros does."""
        outputs = [each for each in self.run(self.inputs) if each.requires_grad]
        for kept in (None, *outputs) if len(outputs) > 1 else (None,) if outputs else ():
            roots = [each if each is kept else _NoGradient.apply(each) for each in outputs]
            try:
                found = engine.grad(roots, self.variables, [aten.zeros_like(x) for x in roots], True, allow_unused=True)
            except (RuntimeError, TypeError, AttributeError) as error:
                raise GradcheckError("Expected backward function to handle undefined output grads") from error
            if any(each is not None and each.to_dense().any() for each in found):
                raise GradcheckError("Expected all input grads to be undefined or zero when all output grads are")

    def check_batched(self, mode: str, derive: Callable[[Tensor], list[Tensor]], like: Tensor) -> None:
        from jittensor.autograd.batching import over_rows

        vectors = [_shaped_like(aten.randn((_length(like),), generator=self.generator), like) for _ in range(2)]
        try:
            together = over_rows("gradcheck", derive, [aten.stack(vectors)], "same")
        except RuntimeError as error:
            raise GradcheckError(f"While computing batched {mode} gradients, got: {error}") from error
        for found, apart in zip(together, zip(*map(derive, vectors), strict=True), strict=True):
            if not aten.allclose(found, aten.stack(apart), self.limits["rtol"], self.limits["atol"]):
                raise GradcheckError(f"Batched {mode} gradients differ from those computed one at a time")


class _NoGradient(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> None:
        return None


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether the derivatives of `func` for the inputs that require grad agree with central differences.

    The defaults suit float64. `fast_mode` compares one random projection of each Jacobian. The tape gives every
    gradient its input's dtype, so `check_grad_dtypes` always holds.
    """
    if not (check_forward_ad or check_backward_ad):
        raise AssertionError("gradcheck: expected at least one of check_forward_ad and check_backward_ad to be True")
    if (check_batched_grad and not check_backward_ad) or (check_batched_forward_grad and not check_forward_ad):
        raise AssertionError("gradcheck: a check of batched gradients needs the check of that mode too")
    checker = _Checker(func, _as_tuple(inputs), fast_mode, eps=eps, atol=atol, rtol=rtol, nondet_tol=nondet_tol)
    try:
        if check_backward_ad:
            checker.check_backward()
        if check_forward_ad:
            checker.check_forward()
        if check_backward_ad and check_undefined_grad:
            checker.check_undefined()
        for output in checker.outputs if check_batched_grad else ():
            checker.check_batched("backward", partial(checker.gradients, output), output)
        for number, variable in enumerate(checker.variables) if check_batched_forward_grad else ():
            checker.check_batched("forward", partial(checker.tangents, number), variable)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the backward pass of `func`, for its inputs and for `grad_outputs`, by default random."""
    inputs = _as_tuple(inputs)
    places = [place for place, each in enumerate(inputs) if isinstance(each, Tensor) and each.requires_grad]

    def outputs_of(arguments: Sequence[Any]) -> list[Tensor]:
        return [each for each in _as_tuple(func(*arguments)) if isinstance(each, Tensor) and each.requires_grad]

    def gradients(*given: Any) -> tuple[Tensor, ...]:
        arguments, weights = list(given[: len(inputs)]), given[len(inputs) :]
        for place in places:  # forward mode gives a copy that is off the tape
            arguments[place].requires_grad_()
        variables = [arguments[place] for place in places]
        found = engine.grad(outputs_of(arguments), variables, weights, create_graph=True, allow_unused=True)
        return tuple([each for each in found if each is not None])

    if grad_outputs is None:
        generator, copies = Generator().manual_seed(1), 2 if gen_non_contig_grad_outputs else 1
        drawn = [(aten.rand((_length(x),), generator=generator) * 2 - 1, x) for x in outputs_of(inputs)]
        grad_outputs = [aten.stack([_shaped_like(*each)] * copies, -1)[..., 0].requires_grad_() for each in drawn]
    return gradcheck(
        gradients, (*inputs, *_as_tuple(grad_outputs)), eps=eps, atol=atol, rtol=rtol, raise_exception=raise_exception,
        nondet_tol=nondet_tol, check_undefined_grad=check_undefined_grad, check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev, check_backward_ad=check_rev_over_rev, fast_mode=fast_mode,
    )  # fmt: skip


class _CallableModule(ModuleType):
    """`autograd.gradcheck` is the function, until importing this module by its path binds the module instead."""

    __call__ = staticmethod(gradcheck)


sys.modules[__name__].__class__ = _CallableModule
