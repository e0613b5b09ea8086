"""What the kernels of every device are given: operands that all have the same batch dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.attention.composite import scale_for
from jittensor.kernels.attention.dropout import dropout_operands
from jittensor.kernels.attention.sequences import FIELDS, KEYS, QUERIES, Pages, Sequences, page_of
from jittensor.kernels.matmul.matrices import Planes, describe, in_dtype, stored, with_adjacent_columns


class Band(NamedTuple):
    """What only sequences have. Query i sees no key before `i + lower`, and ALiBi's distance is 0 at `i + diagonal`."""

    lower: int
    diagonal: int
    has_slopes: int
    slopes: Any
    pages: Pages
    page_strides: tuple[int, int]


class Problem(NamedTuple):
    """Operands are (pointer, strides). An absent mask is any operand, with `is_masked` 0.

    Query i sees no key after `i + upper`. `dropout` and `band` may be None.
    """

    query: Any
    key: Any
    value: Any
    mask: Any
    output: Any
    statistics: Any
    planes: Planes
    queries: int
    keys: int
    features: int
    value_features: int
    is_masked: int
    upper: int
    scale: Any
    dropout: Any
    band: Any


class Gradients(NamedTuple):
    output: Any
    query: Any
    key: Any
    value: Any


class Options(NamedTuple):
    is_causal: bool
    scale: Scalar | None
    enable_gqa: bool
    seed: Any
    dropout_p: Any
    sequences: Sequences | None = None


class Work(NamedTuple):
    """The planes of queries and of keys, and their rows: of all the sequences together, if those are packed."""

    planes: int
    key_planes: int
    query_rows: int
    key_rows: int
    sequences: Any


class Method(NamedTuple):
    """A device's way: `arrange(plan, operand, dtype)`, then `launch(plan, problem, work[, gradients])`."""

    dtype: dtypes.dtype
    arrange: Callable[..., Buffer]
    launch: Callable[..., None]
    needs_adjacent_mask: bool = False


def _hide(index: int, out: Out, is_seen: In) -> None:
    out[index] = where(is_seen[index], 0.0, -math.inf)


def _additive(plan: Plan, mask: Buffer, dtype: dtypes.dtype) -> Buffer:
    """The mask as numbers to add. A broadcast mask is converted at its own size."""
    if mask.dtype is not dtypes.bool:
        return in_dtype(plan, mask, dtype)
    is_seen = plan.contiguous(stored(mask))
    numbers = plan.empty(is_seen.shape, dtype)
    plan.for_each(_hide, numbers.numel, 0.1, numbers, is_seen)
    return numbers.expand(mask.shape)


def _grouped(x: Buffer, batch: Shape, shared_heads: int | None) -> Buffer:
    """`x` over the whole batch. With shared heads, that dimension becomes (shared head, query head in its group)."""
    if shared_heads is None:
        return x.expand((*batch, *x.shape[-2:]))
    group, step = batch[-1] // shared_heads, x.strides[-3]
    x = x.expand((*batch[:-1], *x.shape[-3:]))
    steps = (step, 0) if x.shape[-3] == shared_heads else (step * group, step)
    return x.as_strided((*batch[:-1], shared_heads, group, *x.shape[-2:]), (*x.strides[:-3], *steps, *x.strides[-2:]))


def _problem_of(plan: Plan, operands: list[Buffer], is_masked: bool, options: Options) -> tuple[Problem, list[Any]]:
    """`operands` are those of a Problem, and then any others, which are returned described in the same way."""
    (query, key, value, _, output, *_), sequences = operands, options.sequences
    batch, rows, band = output.shape[:-2], (query.shape[-2], key.shape[-2]), None
    if sequences is not None:
        batch, rows = (sequences.total, batch[-1]), sequences.limits[:2]
        page_strides = (key.strides[0], value.strides[0]) if sequences.pages.size else (0, 0)
        band = Band(0, 0, sequences.has_slopes, sequences.slopes, sequences.pages, page_strides)
        if sequences.pages.size:
            operands = [query, key.narrow(0, 0, 1), value.narrow(0, 0, 1), *operands[3:]]
    shared_heads = key.shape[-3] if options.enable_gqa else None
    planes, described = describe([_grouped(x, batch, shared_heads) for x in operands])
    factor = plan.constant(scale_for(query.shape[-1], None)) if options.scale is None else options.scale
    settings = (
        int(is_masked),
        0 if options.is_causal else rows[1],
        factor.to(query.dtype),
        options.seed and dropout_operands(options.seed, options.dropout_p, query.dtype),
        band,
    )
    sizes = (*rows, query.shape[-1], value.shape[-1])
    return Problem._make((*described[:6], planes, *sizes, *settings)), described[6:]


def _mask_operand(plan: Plan, mask: Buffer | None, statistics: Buffer, keys: int, options: Options) -> Buffer:
    if mask is None:
        return statistics
    shape = (*statistics.shape[:-2], statistics.shape[-1], keys)
    if options.sequences is not None:
        shape = (options.sequences.total, shape[1], *options.sequences.limits[:2])
    return _additive(plan, mask.expand(shape), statistics.dtype)


def _result_in(plan: Plan, result: Buffer, dtype: dtypes.dtype) -> Buffer:
    return result if result.dtype is dtype else plan.allocate(result.spec.like(dtype))


def _plane_count(x: Buffer, options: Options) -> int:
    return math.prod(x.shape[:-2]) if options.sequences is None else options.sequences.total * x.shape[1]


def _work(query: Buffer, key: Buffer, batch_models: tuple[Buffer, Buffer], options: Options) -> Work:
    planes, key_planes = [_plane_count(x, options) for x in batch_models]
    return Work(planes, key_planes, query.shape[-2], key.shape[-2], options.sequences)


def plan_forward(
    plan: Plan, out: tuple[Buffer, ...], inputs: tuple[Any, ...], options: Options, method: Method
) -> None:
    (output, statistics), (query, key, value, mask) = out, inputs
    added = _mask_operand(plan, mask, statistics, key.shape[-2], options)
    if method.needs_adjacent_mask:
        added = with_adjacent_columns(plan, added, added.dtype)
    result = _result_in(plan, output, method.dtype)
    operands = [*[method.arrange(plan, x, method.dtype) for x in (query, key, value)], added, result, statistics]
    problem, _ = _problem_of(plan, operands, mask is not None, options)
    method.launch(plan, problem, _work(query, key, (output, key), options))
    if result is not output:
        plan.copy(output, result)


def plan_backward(
    plan: Plan, out: tuple[Buffer, ...], inputs: tuple[Any, ...], options: Options, method: Method
) -> None:
    grad, output, statistics, query, key, value, mask = inputs
    if not grad.numel or not _plane_count(grad, options):
        for each in out:
            plan.fill(each, 0)
        return
    statistics = with_adjacent_columns(plan, statistics, dtypes.compute_type(method.dtype))
    results = [_result_in(plan, x, method.dtype) for x in out]
    query, key, value, output, grad = [method.arrange(plan, x, method.dtype) for x in (query, key, value, output, grad)]
    added = _mask_operand(plan, mask, statistics, key.shape[-2], options)
    operands = [query, key, value, added, output, statistics, grad, *results]
    problem, grads = _problem_of(plan, operands, mask is not None, options)
    method.launch(plan, problem, _work(query, key, (grad, out[1]), options), Gradients(*grads))
    for target, result in zip(out, results, strict=True):
        if result is not target:
            plan.copy(target, result)


def _moved(operand: Any, rows: int) -> Any:
    return operand[0] + rows * operand[1].row, operand[1]


def one_sequence(whole: Problem, sequences: Sequences, index: int) -> Problem:
    """The problem of one sequence. Its planes keep their numbers in the whole batch."""
    row, limits, band, pages = sequences.table + index * FIELDS, sequences.limits, whole.band, sequences.pages
    first_query, queries, first_key, keys = row[QUERIES], row[QUERIES + 1], row[KEYS], row[KEYS + 1]
    shift = keys - queries if limits.is_from_end else 0
    own_pages = Pages(pages.size, pages.per_sequence, pages.numbers + index * pages.per_sequence)
    return Problem(
        _moved(whole.query, first_query),
        _moved(whole.key, first_key),
        _moved(whole.value, first_key),
        whole.mask,
        _moved(whole.output, first_query),
        (whole.statistics[0] + first_query, whole.statistics[1]),
        whole.planes,
        queries,
        keys,
        whole.features,
        whole.value_features,
        whole.is_masked,
        min(shift + limits.right, keys),
        whole.scale,
        whole.dropout,
        Band(max(shift - limits.left, -queries), shift, band.has_slopes, band.slopes, own_pages, band.page_strides),
    )


def gradients_of_sequence(grads: Gradients, sequences: Sequences, index: int) -> Gradients:
    query, key = sequences.table[index * FIELDS + QUERIES], sequences.table[index * FIELDS + KEYS]
    return Gradients(
        _moved(grads.output, query), _moved(grads.query, query), _moved(grads.key, key), _moved(grads.value, key)
    )


def seen_keys(problem: Problem, first_query: int, queries: int) -> tuple[int, int]:
    """The range of keys that any of some queries see."""
    end = min(problem.keys, first_query + queries + problem.upper)
    if problem.band is None:
        return 0, end
    return max(0, min(end, first_query + problem.band.lower)), max(0, end)


def key_rows(problem: Problem, first_key: int, most: int) -> tuple[int, int, int]:
    """The offsets of a key and its value, and how many keys from there on, up to `most`, lie in one page."""
    row, key_page, value_page = first_key, 0, 0
    if problem.band is not None:  # noqa: SIM102 (the first test is a constant)
        if problem.band.pages.size:
            pages, strides = problem.band.pages, problem.band.page_strides
            number, row = page_of(pages, first_key)
            key_page, value_page, most = number * strides[0], number * strides[1], min(most, pages.size - row)
    return key_page + row * problem.key[1].row, value_page + row * problem.value[1].row, most


def widest_window(problem: Problem, work: Work) -> int:
    """The most keys that one query can see."""
    limits = work.sequences and work.sequences.limits
    return min(problem.keys, limits.left + limits.right + 1) if limits else problem.keys
