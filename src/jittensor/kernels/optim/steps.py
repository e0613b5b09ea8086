"""The steps, for every device. Only the dtype and a table's columns are compiled in: parameter, gradient and state.

A piece is a run of one tensor's elements. The device's `walk(step, pointers, first, end, *arguments)` calls
`step(read, write, at, left, pointers, *arguments)` on all of them, where `read` and `write` are as in sweeps.py.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, Vec, cast, each, fma, is_pointer, like, maximum, sqrt
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.optim import cpu
from jittensor.kernels.optim.lists import Tensors, entry, tensor_table

Buffers = tuple[Buffer, ...]


def _number(value: Any) -> Any:
    return cast(value[0] if is_pointer(value) else value, float64)


def _descent(
    read: Any, write: Any, at: int, left: Any, param: Vec, grad: Out, grad_scale: Any, sign: Any, decay: Any
) -> Vec:
    """The gradient to descend along."""
    g = read(grad, at, left)
    if grad_scale is not None:
        g /= like(grad_scale[0], grad)
        write(grad, at, left, g)
    # Without decay, an infinite parameter must not turn the gradient into NaN.
    return fma(param, decay, g * sign) if decay != 0 else g * sign


def _adam_corrections(
    tensor: int, out: Out, tensors: Tensors, dtype: dtypes.dtype, has_maxima: bool, counts: int, betas: Any
) -> None:
    columns = 6 if has_maxima else 5
    step = entry(tensors, columns, tensor, columns - 1, dtype)
    if counts:
        step[0] += 1
    out[2 * tensor] = 1.0 / (1.0 - betas[0] ** _number(step))
    out[2 * tensor + 1] = 1.0 / sqrt(1.0 - betas[1] ** _number(step))


def _adam_elements(read: Any, write: Any, at: int, left: Any, pointers: Any, grad_scale: Any, factors: Any) -> None:
    params, grads, means, squares, maxima = pointers
    sign, decay, shrink, beta1, share1, beta2, share2, step_size, correction, eps = factors
    param, mean, square = read(params, at, left), read(means, at, left), read(squares, at, left)
    g = _descent(read, write, at, left, param, grads, grad_scale, sign, decay)
    mean = fma(mean, beta1, g * share1)
    square = fma(square, beta2, g * share2 * g)
    write(means, at, left, mean)
    write(squares, at, left, square)
    if maxima is not None:
        square = maximum(square, read(maxima, at, left))
        write(maxima, at, left, square)
    write(params, at, left, param * shrink - mean * step_size / fma(sqrt(square), correction, eps))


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
    columns = 6 if has_maxima else 5
    params, grads = entry(tensors, columns, tensor, 0, dtype), entry(tensors, columns, tensor, 1, dtype)
    means, squares = entry(tensors, columns, tensor, 2, dtype), entry(tensors, columns, tensor, 3, dtype)
    maxima = entry(tensors, columns, tensor, 4, dtype) if has_maxima else None
    lr, beta1, beta2, decay, eps, sign, is_decoupled = options
    added, shrink = 0.0 if is_decoupled else decay, 1.0 - _number(lr) * decay if is_decoupled else 1.0
    step_size, correction = _number(lr) * corrections[2 * tensor], corrections[2 * tensor + 1]
    wide = sign, added, shrink, beta1, 1.0 - beta1, beta2, 1.0 - beta2, step_size, correction, eps
    factors = each(like, wide, params)
    walk(_adam_elements, (params, grads, means, squares, maxima), first, end, grad_scale, factors)


def _sgd_elements(
    read: Any, write: Any, at: int, left: Any, pointers: Any, grad_scale: Any, factors: Any, flags: Any
) -> None:
    params, grads, buffers = pointers
    sign, decay, momentum, share, lr = factors
    is_nesterov, is_first_step = flags
    param = read(params, at, left)
    g = _descent(read, write, at, left, param, grads, grad_scale, sign, decay)
    if buffers is not None and momentum != 0:
        velocity = g if is_first_step else fma(read(buffers, at, left), momentum, g * share)
        write(buffers, at, left, velocity)
        g = fma(velocity, momentum, g) if is_nesterov else velocity
    write(params, at, left, fma(g, -lr, param))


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
    columns = 3 if has_buffers else 2
    params, grads = entry(tensors, columns, tensor, 0, dtype), entry(tensors, columns, tensor, 1, dtype)
    buffers = entry(tensors, columns, tensor, 2, dtype) if has_buffers else None
    sign, decay, momentum, share, lr = options
    factors = each(like, (sign, decay, momentum, share, _number(lr)), params)
    walk(_sgd_elements, (params, grads, buffers), first, end, grad_scale, factors, flags)


def _complement(share: float) -> float:
    return 1.0 - share


def _backend(plan: Plan) -> Any:
    if plan.device.type != "cuda":
        return cpu
    from jittensor.kernels.optim import cuda

    return cuda


def _groups(backend: Any, *columns: Buffers) -> list[tuple[dtypes.dtype, list[Buffers]]]:
    """The rows of each launch, which have one dtype."""
    groups: dict[dtypes.dtype, list[Buffers]] = {}
    for row in zip(*columns, strict=True):
        groups.setdefault(row[0].dtype, []).append(row)
    most = backend.MOST_TENSORS
    return [(dtype, rows[at : at + most]) for dtype, rows in groups.items() for at in range(0, len(rows), most)]


def _plan_adam(plan: Plan, arguments: Any, grad_scale: Any, found_inf: Any, is_decoupled: bool, counts: bool) -> None:
    params, grads, means, squares, maxima, steps, lr, beta1, beta2, decay, eps, amsgrad, maximize = arguments
    state = (means, squares, maxima) if amsgrad else (means, squares)
    written = (True, grad_scale is not None, *[True] * len(state), counts)
    options = lr, beta1, beta2, decay, eps, -1 if maximize else 1, int(is_decoupled)
    backend = _backend(plan)
    for dtype, rows in _groups(backend, params, grads, *state, steps):
        step_dtype = dtypes.compute_type(rows[0][-1].dtype)
        with tensor_table(plan, backend.UNIT, rows, written, step_dtype) as tensors:
            corrections = plan.empty((len(rows), 2), float64)
            stepping = step_dtype, amsgrad, int(counts), (beta1, beta2)
            plan.for_each(_adam_corrections, len(rows), 30, corrections, tensors, *stepping)
            arguments = dtype, amsgrad, corrections, grad_scale, options
            backend.launch_pieces(plan, _adam_piece, 0.3, found_inf, tensors, *arguments)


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
    backend = _backend(plan)
    for dtype, rows in _groups(backend, *columns):
        with tensor_table(plan, backend.UNIT, rows, written) as tensors:
            arguments = dtype, bool(buffers), grad_scale, options, (int(nesterov), int(is_first_step))
            backend.launch_pieces(plan, _sgd_piece, 0.15, found_inf, tensors, *arguments)
