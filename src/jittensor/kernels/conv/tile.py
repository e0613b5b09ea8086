"""The register tile of every convolution: a matrix product whose operands are found through tables of offsets."""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Address, Const, Routine
from jittensor.codegen.target import VECTOR_REGISTERS
from jittensor.codegen.vocabulary import In, Out, fma, lanes, like, local, rolled, splat, unroll, vload, vstore
from jittensor.core import dtypes

# The rows of a tile for each number of vectors. A row takes an address register, which allows no more than 8.
_HEIGHTS = {4: 6, 3: 8, 2: 8, 1: 8} if VECTOR_REGISTERS >= 32 else {2: 6, 1: 8}
_DEPTHWISE_SHAPE = (5, 2)
Pairs = list[tuple[int, int]]


def multiply(
    c: Out,
    a: In,
    b: In,
    initial: In,
    adds: int,
    rows: In,
    row_count: int,
    steps: In,
    step_count: int,
    height: int,
    vectors: int,
    depthwise: bool,
) -> None:
    """For each pair (i, m) in `rows`: c[m:] = initial + the sum of a[i + j] * b[n:] over the pairs (j, n) in `steps`.

    With `adds`, c[m:] takes the place of `initial`. With `depthwise`, a[i + j:] is a vector too.
    `rows` is read in whole tiles.
    """
    width = lanes(c)
    zero = splat(like(0, c))
    totals = local(zero, height * vectors)
    for top in rolled(0, row_count, height):
        tile = rows + 2 * top
        for position in unroll(height * vectors):
            totals[position] = zero
        for step in rolled(step_count):
            along, line = steps[2 * step], b + steps[2 * step + 1]
            for row in unroll(height):
                source = a + tile[2 * row]
                for vector in unroll(vectors):
                    factor = vload(source, along + vector * width) if depthwise else splat(source[along])
                    position = row * vectors + vector
                    totals[position] = fma(factor, vload(line, vector * width), totals[position])
        for row in unroll(height):
            for vector in unroll(vectors):
                before = vload(c, tile[2 * row + 1] + vector * width) if adds else vload(initial, vector * width)
                totals[row * vectors + vector] += before
        for row in unroll(height):
            for vector in unroll(vectors):
                vstore(c, tile[2 * row + 1] + vector * width, totals[row * vectors + vector])


class Products(NamedTuple):
    """`multiply` as a routine, and its tables."""

    multiply: Any
    rows: Any
    steps: Any


class Tile(NamedTuple):
    """The shape of a tile, whose `width` counts elements of the compute type `dtype`."""

    dtype: dtypes.dtype
    height: int
    width: int
    depthwise: bool

    @staticmethod
    def covering(channels: int, dtype: dtypes.dtype, depthwise: bool = False) -> Tile:
        """The widest tile among those that waste least on so many channels."""
        dtype, count = dtypes.compute_type(dtype), lanes(dtype)
        # One vector for each broadcast number keeps the processor waiting on loads.
        vectors = min(_HEIGHTS, key=lambda n: -(-channels // (n * count)) * (n + 0.25))
        height, vectors = _DEPTHWISE_SHAPE if depthwise else (_HEIGHTS[vectors], vectors)
        return Tile(dtype, height, vectors * count, depthwise)

    def products(self, rows: Pairs, steps: Pairs) -> Products:
        data, table = Address(self.dtype), Address(dtypes.int64)
        shape = (Const(self.height), Const(self.width // lanes(self.dtype)), self.depthwise)
        routine = Routine(multiply, (data, data, data, data, 0, table, 0, table, 0, *shape))
        # The last row is repeated to fill its tile.
        return Products(routine, list(chain(*rows, *rows[-1:] * (self.height - 1))), list(chain(*steps)))

    def nanoseconds(self, products: float) -> float:
        """The time for so many products of a number and a line of the tile."""
        return products * self.width / lanes(self.dtype) * 0.3
