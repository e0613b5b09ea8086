"""A search along a line for a step that meets the strong Wolfe conditions, by bracketing and cubic interpolation."""

from __future__ import annotations

from collections.abc import Callable
from math import copysign, isnan, sqrt
from typing import NamedTuple

from jittensor.core.tensor import Tensor

# A step must gain this share of what the first slope promises, and leave at most this share of that slope.
_DECREASE, _CURVATURE = 1e-4, 0.9


class Point(NamedTuple):
    step: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(first: Point, second: Point, low: float, high: float) -> float:
    """Where in [low, high] the cubic through two points' losses and slopes is least; the middle if it has no dip."""
    width, middle = second.step - first.step, (low + high) / 2
    try:
        bend = first.slope + second.slope - 3 * (second.loss - first.loss) / width
        root = copysign(sqrt(bend * bend - first.slope * second.slope), width)
        step = second.step - width * ((second.slope + root - bend) / (second.slope - first.slope + 2 * root))
    except (ValueError, ZeroDivisionError):
        return middle
    return middle if isnan(step) else min(max(step, low), high)


class WolfeSearch:
    """`probe` evaluates a step, which is done at most `retries` times after the first. `evaluations` counts all.

    A bracket narrower than `resolution` ends the search.
    """

    def __init__(self, probe: Callable[[float], Point], start: Point, retries: int, resolution: float) -> None:
        self._probe, self._start, self._retries, self._resolution = probe, start, retries, resolution
        self.evaluations = 0

    def run(self, step: float) -> Point:
        """Lengthen `step` until it is good or has passed a minimum, and then close in on that."""
        behind, point = self._start, self._evaluate(step)
        while self.evaluations <= self._retries:
            if self._gains_too_little(point) or (self.evaluations > 2 and point.loss >= behind.loss):
                return self._close_in(behind, point)
            if self._is_flat(point):
                return point
            if point.slope >= 0:
                return self._close_in(behind, point)
            step = _cubic_minimum(behind, point, point.step + 0.01 * (point.step - behind.step), 10 * point.step)
            behind, point = point, self._evaluate(step)
        return self._start if self._start.loss <= point.loss else point

    def _close_in(self, first: Point, second: Point) -> Point:
        best, other = (first, second) if first.loss <= second.loss else (second, first)
        crept = False
        while self.evaluations <= self._retries and abs(best.step - other.step) >= self._resolution:
            low, high = sorted((best.step, other.step))
            step, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
            # A step near an end hardly narrows the bracket, so it is not taken twice in a row.
            is_near = min(step - low, high - step) < margin
            crept = is_near and not crept and low < step < high
            if is_near and not crept:
                step = high - margin if high - step < step - low else low + margin
            point = self._evaluate(step)
            if self._gains_too_little(point) or point.loss >= best.loss:
                best, other = (best, point) if best.loss <= point.loss else (point, best)
            elif self._is_flat(point):
                return point
            else:
                best, other = point, best if point.slope * (other.step - best.step) >= 0 else other
        return best

    def _evaluate(self, step: float) -> Point:
        self.evaluations += 1
        return self._probe(step)

    def _gains_too_little(self, point: Point) -> bool:
        return point.loss > self._start.loss + _DECREASE * point.step * self._start.slope

    def _is_flat(self, point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * self._start.slope
