"""Places a directed acyclic graph in rows, so that every edge points down and passes between the boxes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from statistics import fmean

GAP = 14.0


@dataclass(eq=False)
class Place:
    """Of a box, or of the edges to a lower box where they cross a row. `x` is its centre."""

    row: int
    width: float
    weight: float  # how hard it pulls to stay under what leads to it
    x: float = 0.0
    above: list[Place] = field(default_factory=list)
    rank: float = 0.0  # orders those that want the same spot


def arrange(widths: Sequence[float], targets: Sequence[Sequence[int]]) -> tuple[list[Place], list[Place]]:
    """The places of the boxes, and of the crossings. Edges must lead to later boxes. The left margin is at 0."""
    boxes = [Place(0, width, 1.0) for width in widths]
    for box, ends in zip(boxes, targets, strict=True):
        for position, end in enumerate(ends):
            boxes[end].row, boxes[end].rank = max(boxes[end].row, box.row + 1), position
    # A box at the head of a long chain is heavy, so the trunk runs straight and leaves give way.
    for box, ends in zip(reversed(boxes), reversed(targets), strict=True):
        box.weight += max([boxes[end].weight + 50 for end in ends], default=0)
    crossings: dict[tuple[int, int], Place] = {}
    for box, ends in zip(boxes, targets, strict=True):
        for end in ends:
            place = boxes[end]
            # Edges to one box share their way down.
            for row in range(place.row - 1, box.row, -1):
                if (end, row) not in crossings:
                    crossings[end, row] = Place(row, 0.0, 2.0, rank=-boxes[end].row)
                    place.above.append(crossings[end, row])
                place = crossings[end, row]
            place.above.append(box)
    places = [*boxes, *crossings.values()]
    rows: list[list[Place]] = [[] for _ in range(1 + max([box.row for box in boxes]))]
    for place in places:
        rows[place.row].append(place)
    for row_places in rows:
        _spread(row_places)
    ways: dict[int, list[Place]] = {}
    for (end, _), crossing in sorted(crossings.items()):
        ways.setdefault(end, []).append(crossing)
    for way in sorted(ways.values(), key=len, reverse=True):
        _straighten(way, rows)
    left = min([place.x - place.width / 2 for place in places])
    for place in places:
        place.x -= left
    return boxes, list(crossings.values())


def _spread(row: list[Place]) -> None:
    """Put each as near as may be to the mean of those above it. Neighbours that collide move as one run."""
    for place in row:
        # A shared way down stays where it is, and later edges join it.
        way = [each for each in place.above if not each.width and not place.width]
        place.x = fmean([each.x for each in way or place.above] or [0.0])
    row.sort(key=lambda place: (round(place.x), place.rank))
    offsets, reach = [], 0.0
    runs: list[tuple[float, float, int]] = []  # where the row would start for this run's sake, its weight, its length
    for place in row:
        offsets.append(reach + place.width / 2)
        reach += place.width + GAP
        start, weight, length = place.x - offsets[-1], place.weight, 1
        while runs and runs[-1][0] > start:
            other, more, longer = runs.pop()
            start, weight, length = (start * weight + other * more) / (weight + more), weight + more, length + longer
        runs.append((start, weight, length))
    starts = [start for start, _, length in runs for _ in range(length)]
    for place, start, offset in zip(row, starts, offsets, strict=True):
        place.x = start + offset


def _straighten(way: list[Place], rows: list[list[Place]]) -> None:
    """Line up as many successive crossings as their neighbours leave room for."""
    while way:
        low, high, count = -inf, inf, 0
        for place in way:
            row = rows[place.row]
            at = row.index(place)
            left = max(low, row[at - 1].x + row[at - 1].width / 2 + GAP) if at else low
            right = min(high, row[at + 1].x - row[at + 1].width / 2 - GAP) if at + 1 < len(row) else high
            if count and left > right + 1:
                break
            low, high, count = left, right, count + 1
        x = min(max(way[0].x, low), high)
        for place in way[:count]:
            place.x = x
        way = way[count:]
