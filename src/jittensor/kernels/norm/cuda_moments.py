"""Means and variances of a team's line in one pass, in the compute type.

Moments are a number of elements, their mean, and their sum of squared deviations from it. Groups are merged by their
moments, so no squares cancel. The mean is kept as an offset from a typical element, since a large mean would
otherwise round the deviations away.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Vec, fast_max, fast_min, fma, like, maximum, rolled
from jittensor.kernels.teams import Team, element, end_of_tiles, first_tile, read, team_sum, tile_step, tile_sum


def centre_of(team: Team, x: In) -> Any:
    """The median of three elements, as one alone might be an outlier."""
    first, middle, last = x[0], element(x, team, team.length >> 1), element(x, team, team.length - 1)
    return fast_max(fast_min(first, last), fast_min(fast_max(first, last), middle))


def no_moments(team: Team) -> Any:
    return (like(0, team.shared),) * 3


def merged(a: Any, b: Any) -> Any:
    count, gap = a[0] + b[0], b[1] - a[1]
    shift = gap * (b[0] / maximum(count, 1.0))
    return count, a[1] + shift, fma(a[0] * shift, gap, a[2] + b[2])


def tile_moments(team: Team, start: int, x: Vec) -> Any:
    count = tile_sum(team, start, like(1, x))
    mean = tile_sum(team, start, x) / maximum(count, 1.0)
    return count, mean, tile_sum(team, start, (x - mean) * (x - mean))


def team_moments(team: Team, own: Any, count: Any) -> Any:
    """The mean and the sum of squared deviations of the members' `count` elements."""
    mean = team_sum(team, own[0] * own[1]) / count
    return mean, team_sum(team, fma(own[0] * (own[1] - mean), own[1] - mean, own[2]))


def own_moments(team: Team, x: In, centre: Any) -> Any:
    """Those of this member's elements, less `centre`."""
    moments = no_moments(team)
    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        moments = merged(moments, tile_moments(team, start, read(x, team, start) - centre))
    return moments
