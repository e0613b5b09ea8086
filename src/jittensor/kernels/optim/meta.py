from __future__ import annotations

from typing import Any

from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar

Specs = tuple[Spec, ...]


def _check_lists(params: Specs, **lists: Specs) -> None:
    for name, specs in {"params": params, **lists}.items():
        if len(specs) != len(params):
            raise RuntimeError(f"{name} must have a tensor for each of the {len(params)} parameters, not {len(specs)}")
        for position, (spec, param) in enumerate(zip(specs, params, strict=True)):
            if not spec.dtype.is_floating_point:
                raise RuntimeError(f"{name}[{position}] must be floating point, but it is {spec}")
            if spec.numel != 1 if name == "state_steps" else spec.shape != param.shape:
                raise RuntimeError(f"{name}[{position}] is {spec}, which does not suit a parameter of {param}")


def _check_numbers(**numbers: Any) -> None:
    for name, number in numbers.items():
        if isinstance(number, Spec) and (number.numel != 1 or number.dtype.is_complex):
            raise RuntimeError(f"{name} must be one real number")


def adam(
    params: Specs, grads: Specs, exp_avgs: Specs, exp_avg_sqs: Specs, maxima: Specs, steps: Specs, lr: Any, *others: Any
) -> None:
    amsgrad, _, grad_scale, found_inf = others[-4:]
    _check_lists(params, grads=grads, exp_avgs=exp_avgs, exp_avg_sqs=exp_avg_sqs, state_steps=steps)
    if amsgrad:
        _check_lists(params, max_exp_avg_sqs=maxima)
    _check_numbers(lr=lr, grad_scale=grad_scale, found_inf=found_inf)


def adam_step(*arguments: Any) -> None:
    adam(*arguments[:-1], None, None)


def sgd(
    params: Specs,
    grads: Specs,
    buffers: Specs,
    weight_decay: Scalar,
    momentum: Scalar,
    lr: Any,
    dampening: Scalar,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Spec | None = None,
    found_inf: Spec | None = None,
) -> None:
    _check_lists(params, grads=grads)
    if buffers:
        _check_lists(params, momentum_buffer_list=buffers)
    elif params:
        momentum.check(lambda value: value == 0, "a momentum of {} needs momentum buffers")
    _check_numbers(lr=lr, grad_scale=grad_scale, found_inf=found_inf)


def adagrad(params: Specs, grads: Specs, sums: Specs, steps: Specs, lr: Any, *others: Any) -> None:
    grad_scale, found_inf = others[-2:]
    _check_lists(params, grads=grads, state_sums=sums, state_steps=steps)
    _check_numbers(lr=lr, grad_scale=grad_scale, found_inf=found_inf)


def adagrad_step(*arguments: Any) -> None:
    adagrad(*arguments, None, None)
