"""The order in which to multiply several operands, two at a time.

An order is a list of pairs of positions. The product of a pair takes the place of its first member.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from math import prod

Order = list[tuple[int, int]]
Labels = frozenset[int]

# The exhaustive search takes 3^n steps.
_MOST_SEARCHED = 8
# The greedy one looks at the pairs among this many operands at a time.
_GREEDY_WINDOW = 48
# The search for a chain of matrices takes n^3 steps, so a longer one is cut into runs of this length.
_LONGEST_CHAIN = 128


def _cheapest(operands: Sequence[Labels], output: Labels, sizes: Mapping[int, int]) -> Order:
    """The fewest multiplications. A set of operands is a bit mask."""
    everything = (1 << len(operands)) - 1
    used = [Labels()]
    for labels in operands:
        used += [earlier | labels for earlier in used]
    kept = [labels & (output | used[everything ^ members]) for members, labels in enumerate(used)]
    best: dict[int, tuple[int, Order]] = {1 << position: (0, []) for position in range(len(operands))}
    for members in range(1, everything + 1):
        if members in best:
            continue
        others = members & members - 1
        costs, second = {}, others
        while second:
            first = members ^ second
            costs[second] = best[first][0] + best[second][0] + prod([sizes[x] for x in kept[first] | kept[second]])
            second = second - 1 & others
        # Among equals, the order from left to right.
        second = min(costs, key=lambda part: (costs[part], part.bit_count(), -part))
        pair = ((members & -members).bit_length() - 1, (second & -second).bit_length() - 1)
        best[members] = costs[second], [*best[members ^ second][1], *best[second][1], pair]
    return best[everything][1]


def _greedy(operands: Sequence[Labels], output: Labels, sizes: Mapping[int, int]) -> Order:
    """Each time, the pair with a common label whose product frees the most memory."""
    uses = Counter([label for labels in (*operands, output) for label in labels])
    waiting = list(enumerate(operands))[::-1]
    live: dict[int, Labels] = {}

    def product(first: int, second: int) -> Labels:
        a, b = live[first], live[second]
        return Labels([label for label in a | b if uses[label] > (label in a) + (label in b)])

    def growth(pair: tuple[int, int]) -> tuple[bool, int]:
        a, b = live[pair[0]], live[pair[1]]
        result, *factors = [prod([sizes[label] for label in labels]) for labels in (product(*pair), a, b)]
        return a.isdisjoint(b), result - sum(factors)

    order: Order = []
    while len(order) < len(operands) - 1:
        while waiting and len(live) < (_GREEDY_WINDOW if len(operands) <= 2 * _GREEDY_WINDOW else _MOST_SEARCHED):
            live.update([waiting.pop()])
        first, second = min(combinations(live, 2), key=growth)
        result = product(first, second)
        uses.subtract([*live[first], *live.pop(second)])
        uses.update(result)
        live[first] = result
        order.append((first, second))
    return order


def contraction_order(operands: Sequence[Labels], output: Labels, sizes: Mapping[int, int]) -> Order:
    return (_cheapest if len(operands) <= _MOST_SEARCHED else _greedy)(operands, output, sizes)


def given_order(path: Sequence[int], count: int) -> Order:
    """`path` names each pair by positions among the operands that are left, and their product goes to the end."""
    if len(path) != 2 * (count - 1):
        raise RuntimeError(f"expected a path of {2 * (count - 1)} positions, but got {len(path)}")
    left, order = list(range(count)), []
    for i, j in zip(path[::2], path[1::2], strict=True):
        if i == j or min(i, j) < 0 or max(i, j) >= len(left):
            raise RuntimeError(f"the path names the pair ({i}, {j}), but {len(left)} operands are left")
        order.append(pair := (left[min(i, j)], left[max(i, j)]))
        left = [position for position in left if position not in pair] + [pair[0]]
    return order


def _chain(sizes: Sequence[int], positions: Sequence[int]) -> Order:
    count = len(positions)
    costs = [[0] * (count + 1) for _ in sizes]
    cuts = {}
    for length in range(2, count + 1):
        for start in range(count - length + 1):
            stop = start + length
            ends = sizes[start] * sizes[stop]
            costs[start][stop], cuts[start, stop] = min(
                [(costs[start][cut] + costs[cut][stop] + ends * sizes[cut], -cut) for cut in range(start + 1, stop)]
            )

    def order(start: int, stop: int) -> Order:
        if stop - start == 1:
            return []
        cut = -cuts[start, stop]
        return [*order(start, cut), *order(cut, stop), (positions[start], positions[cut])]

    return order(0, count)


@lru_cache(maxsize=256)
def chain_order(sizes: tuple[int, ...]) -> Order:
    """The fewest multiplications for a chain in which matrix i has the shape `sizes[i : i + 2]`."""
    positions, order = range(len(sizes) - 1), []
    while len(positions) > 1:
        for start in range(0, len(positions), _LONGEST_CHAIN):
            run = positions[start : start + _LONGEST_CHAIN]
            order += _chain(sizes[start : start + len(run) + 1], run)
        positions, sizes = positions[::_LONGEST_CHAIN], (*sizes[:-1:_LONGEST_CHAIN], sizes[-1])
    return order
