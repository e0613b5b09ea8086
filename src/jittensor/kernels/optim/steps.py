"""The steps, for every device. Only the dtype and a table's columns are compiled in: parameter, gradient and state.

foreach/lists.py says what pieces, walks and steps are.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, Vec, cast, each, fma, is_pointer, like, maximum, sqrt
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.foreach.lists import Tensors, backend_of, entry, rows_by_dtype, staged_table

Buffers = tuple[Buffer, ...]


def _number(value: Any) -> Any:
    return cast(value[0] if is_pointer(value) else value, float64)


def _descent(
    read: Any, write: Any, at: int, part: Any, param: Vec, grad: Out, grad_scale: Any, sign: Any, decay: Any
) -> Vec:
    """The gradient to descend along."""
    g = read(grad, at, part)
    if grad_scale is not None:
        g /= like(grad_scale[0], grad)
        write(grad, at, part, g)
    # Without decay, an infinite parameter must not turn the gradient into NaN.
    return fma(param, decay, g * sign) if decay != 0 else g * sign


def _adam_corrections(tensor: int, out: Out, tensors: Tensors, dtype: dtypes.dtype, counts: int, betas: Any) -> None:
    step = entry(tensors, tensor, tensors.columns - 1, dtype)
    if counts:
        step[0] += 1
    out[2 * tensor] = 1.0 / (1.0 - betas[0] ** _number(step))
    out[2 * tensor + 1] = 1.0 / sqrt(1.0 - betas[1] ** _number(step))


def _adam_elements(read: Any, write: Any, at: int, part: Any, pointers: Any, grad_scale: Any, factors: Any) -> None:
    params, grads, means, squares, maxima = pointers
    sign, decay, shrink, beta1, share1, beta2, share2, step_size, correction, eps = factors
    param, mean, square = read(params, at, part), read(means, at, part), read(squares, at, part)
    g = _descent(read, write, at, part, param, grads, grad_scale, sign, decay)
    mean = fma(mean, beta1, g * share1)
    square = fma(square, beta2, g * share2 * g)
    write(means, at, part, mean)
    write(squares, at, part, square)
    if maxima is not None:
        square = maximum(square, read(maxima, at, part))
        write(maxima, at, part, square)
    write(params, at, part, param * shrink - mean * step_size / fma(sqrt(square), correction, eps))


def _adam_piece(
    walk: Any,
    tensor: int,
    first: int,
    end: int,
    tensors: Tensors,
    dtype: dtypes.dtype,
    has_maxima: bool,
    corrections: In,
    grad_scale: Any,
    options: Any,
) -> None:
    params, grads = entry(tensors, tensor, 0, dtype), entry(tensors, tensor, 1, dtype)
    means, squares = entry(tensors, tensor, 2, dtype), entry(tensors, tensor, 3, dtype)
    maxima = entry(tensors, tensor, 4, dtype) if has_maxima else None
    lr, beta1, beta2, decay, eps, sign, is_decoupled = options
    added, shrink = 0.0 if is_decoupled else decay, 1.0 - _number(lr) * decay if is_decoupled else 1.0
    step_size, correction = _number(lr) * corrections[2 * tensor], corrections[2 * tensor + 1]
    wide = sign, added, shrink, beta1, 1.0 - beta1, beta2, 1.0 - beta2, step_size, correction, eps
    factors = each(like, wide, params)
    walk(_adam_elements, (params, grads, means, squares, maxima), tensors.width, first, end, grad_scale, factors)


def _sgd_elements(
    read: Any, write: Any, at: int, part: Any, pointers: Any, grad_scale: Any, factors: Any, flags: Any
) -> None:
    params, grads, buffers = pointers
    sign, decay, momentum, share, lr = factors
    is_nesterov, is_first_step = flags
    param = read(params, at, part)
    g = _descent(read, write, at, part, param, grads, grad_scale, sign, decay)
    if buffers is not None and momentum != 0:
        velocity = g if is_first_step else fma(read(buffers, at, part), momentum, g * share)
        write(buffers, at, part, velocity)
        g = fma(velocity, momentum, g) if is_nesterov else velocity
    write(params, at, part, fma(g, -lr, param))


def _sgd_piece(
    walk: Any,
    tensor: int,
    first: int,
    end: int,
    tensors: Tensors,
    dtype: dtypes.dtype,
    has_buffers: bool,
    grad_scale: Any,
    options: Any,
    flags: Any,
) -> None:
    params, grads = entry(tensors, tensor, 0, dtype), entry(tensors, tensor, 1, dtype)
    buffers = entry(tensors, tensor, 2, dtype) if has_buffers else None
    sign, decay, momentum, share, lr = options
    factors = each(like, (sign, decay, momentum, share, _number(lr)), params)
    walk(_sgd_elements, (params, grads, buffers), tensors.width, first, end, grad_scale, factors, flags)


def _adagrad_rates(tensor: int, out: Out, tensors: Tensors, dtype: dtypes.dtype, counts: int, options: Any) -> None:
    step, (lr, lr_decay) = entry(tensors, tensor, 3, dtype), options
    if counts:
        step[0] += 1
    out[tensor] = _number(lr) / (1.0 + (_number(step) - 1.0) * lr_decay)


def _adagrad_elements(read: Any, write: Any, at: int, part: Any, pointers: Any, grad_scale: Any, factors: Any) -> None:
    params, grads, sums = pointers
    sign, decay, eps, rate = factors
    param = read(params, at, part)
    g = _descent(read, write, at, part, param, grads, grad_scale, sign, decay)
    total = fma(g, g, read(sums, at, part))
    write(sums, at, part, total)
    write(params, at, part, param - g * rate / (sqrt(total) + eps))


def _adagrad_piece(
    walk: Any,
    tensor: int,
    first: int,
    end: int,
    tensors: Tensors,
    dtype: dtypes.dtype,
    rates: In,
    grad_scale: Any,
    options: Any,
) -> None:
    pointers = entry(tensors, tensor, 0, dtype), entry(tensors, tensor, 1, dtype), entry(tensors, tensor, 2, dtype)
    factors = each(like, options + (rates[tensor],), pointers[0])
    walk(_adagrad_elements, pointers, tensors.width, first, end, grad_scale, factors)


def _complement(share: float) -> float:
    return 1.0 - share


def _plan_adam(plan: Plan, arguments: Any, grad_scale: Any, found_inf: Any, is_decoupled: bool, counts: bool) -> None:
    params, grads, means, squares, maxima, steps, lr, beta1, beta2, decay, eps, amsgrad, maximize = arguments
    state = (means, squares, maxima) if amsgrad else (means, squares)
    written = (True, grad_scale is not None, *[True] * len(state), counts)
    options = lr, beta1, beta2, decay, eps, -1 if maximize else 1, int(is_decoupled)
    for dtype, rows in rows_by_dtype(plan, params, grads, *state, steps):
        step_dtype = dtypes.compute_type(rows[0][-1].dtype)
        with staged_table(plan, rows, written, step_dtype) as tensors:
            corrections = plan.empty((len(rows), 2), float64)
            stepping = step_dtype, int(counts), (beta1, beta2)
            plan.for_each(_adam_corrections, len(rows), 30, corrections, tensors, *stepping)
            arguments = dtype, amsgrad, corrections, grad_scale, options
            backend_of(plan).launch_pieces(plan, _adam_piece, 0.3, found_inf, tensors, *arguments)


def fused_adam(plan: Plan, *arguments: Any) -> None:
    _plan_adam(plan, arguments[:-2], arguments[-2], arguments[-1], is_decoupled=False, counts=False)


def fused_adamw(plan: Plan, *arguments: Any) -> None:
    _plan_adam(plan, arguments[:-2], arguments[-2], arguments[-1], is_decoupled=True, counts=False)


def adam_step(plan: Plan, *arguments: Any) -> None:
    _plan_adam(plan, arguments[:-1], None, None, is_decoupled=arguments[-1], counts=True)


def fused_sgd(
    plan: Plan,
    params: Buffers,
    grads: Buffers,
    buffers: Buffers,
    weight_decay: Any,
    momentum: Any,
    lr: Any,
    dampening: Any,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Buffer | None = None,
    found_inf: Buffer | None = None,
) -> None:
    columns = (params, grads, buffers) if buffers else (params, grads)
    written = (True, grad_scale is not None, True)[: len(columns)]
    options = -1 if maximize else 1, weight_decay, momentum, dampening.map(_complement), lr
    for dtype, rows in rows_by_dtype(plan, *columns):
        with staged_table(plan, rows, written) as tensors:
            arguments = dtype, bool(buffers), grad_scale, options, (int(nesterov), int(is_first_step))
            backend_of(plan).launch_pieces(plan, _sgd_piece, 0.15, found_inf, tensors, *arguments)


def _plan_adagrad(plan: Plan, arguments: Any, grad_scale: Any, found_inf: Any, counts: bool) -> None:
    *columns, lr, lr_decay, decay, eps, maximize = arguments
    for dtype, rows in rows_by_dtype(plan, *columns):
        step_dtype = dtypes.compute_type(rows[0][-1].dtype)
        with staged_table(plan, rows, (True, grad_scale is not None, True, counts), step_dtype) as tensors:
            rates = plan.empty((len(rows),), dtypes.compute_type(dtype))
            plan.for_each(_adagrad_rates, len(rows), 5, rates, tensors, step_dtype, int(counts), (lr, lr_decay))
            options = -1 if maximize else 1, decay.to(dtype), eps.to(dtype)
            backend_of(plan).launch_pieces(
                plan, _adagrad_piece, 0.25, found_inf, tensors, dtype, rates, grad_scale, options
            )


def fused_adagrad(plan: Plan, *arguments: Any) -> None:
    _plan_adagrad(plan, arguments[:-2], arguments[-2], arguments[-1], counts=False)


def adagrad_step(plan: Plan, *arguments: Any) -> None:
    _plan_adagrad(plan, arguments, None, None, counts=True)
