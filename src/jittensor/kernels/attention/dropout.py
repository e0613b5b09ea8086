"""Which weights dropout keeps: a function of a seed and of a weight's place, so no mask need be stored.

One block of Philox serves four consecutive keys of one query.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, iota, lanes, like, rolled, vstore, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.random.philox import philox

KEYS_PER_DRAW = 4


def dropout_operands(seed: Buffer, p: Scalar, dtype: dtypes.dtype) -> tuple[Any, ...]:
    """The seed, the least word that keeps a weight, and the factor of those that are kept."""
    least = p.map(lambda p: round(p * 2**32), dtype=dtypes.int64)
    return seed, least, p.map(lambda p: 1 / (1 - p) if p < 1 else 0.0).to(dtype)


def _words(dropout: Any, plane: int, query: Any, draw: int) -> Any:
    zero = query & 0
    return philox(query, zero + draw, zero + plane, zero + (plane >> 32), dropout[0][0])


def _factor(dropout: Any, word: Any) -> Any:
    return where(word >= dropout[1], dropout[2], like(0, dropout[2]))


def kept_bits(dropout: Any, plane: int, query: int, draw: int) -> int:
    """Bit k says whether the draw's key k is kept."""
    bits, bit = 0, 1
    for word in _words(dropout, plane, query, draw):
        bits, bit = bits | where(word >= dropout[1], bit, 0), 2 * bit
    return bits


def draw_factors(factors: Out, dropout: Any, plane: int, first_query: int, first_key: int, keys: int) -> Out:
    """A Vec of queries' factors for each key. `factors` has room for two more draws; returns where the first key is."""
    width, target = lanes(factors), factors
    for draw in rolled(first_key >> 2, first_key + keys + 3 >> 2):
        for word in _words(dropout, plane, iota(width) + first_query, draw):
            vstore(target, 0, _factor(dropout, word))
            target += width
    return factors + (first_key & 3) * width


def _write_factors(index: int, out: Out, seed: In, settings: Any, queries: int, keys: int) -> None:
    dropout, draws = (seed,) + settings, keys + 3 >> 2
    row = divide_unsigned(index, draws)
    plane, key = divide_unsigned(row, queries), (index - row * draws) * KEYS_PER_DRAW
    for word in _words(dropout, plane, row - plane * queries, key >> 2):
        if key < keys:
            out[row * keys + key] = _factor(dropout, word)
        key += 1


def factors(plan: Plan, out: Buffer, weights: Buffer, seed: Buffer, p: Scalar) -> None:
    (queries, keys), (_, *settings) = out.shape[-2:], dropout_operands(seed, p, out.dtype)
    draws = out.numel // keys * -(-keys // KEYS_PER_DRAW)
    plan.for_each(_write_factors, draws, 12, out, seed, tuple(settings), queries, keys)
