"""Writes src/jittensor/kernels/pointwise/coefficients.py, the polynomials of the elementary functions.

Each is a weighted least-squares fit at Chebyshev nodes, reweighted towards the minimax one (Lawson's method).
Coefficients are rounded from the lowest power up, and the remaining ones fitted again to make up for it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 40
TARGET = Path(__file__).parents[1] / "src/jittensor/kernels/pointwise/coefficients.py"
HEADER = '''"""Written by tools/fit_polynomials.py: polynomials for float32 and float64, highest power first.

The comments give the function that is fitted, and the error of the fit relative to the final result.
"""
'''
NODES = 200
Real = Callable[[Any], Any]


def fit(function: Real, weight: Real, low: float, high: float, degree: int, kind: type) -> tuple[list[float], float]:
    """Coefficients, lowest power first, and the greatest weighted error."""
    points = [(low + high + (high - low) * mp.cospi(mp.mpf(2 * k + 1) / (2 * NODES))) / 2 for k in range(NODES)]
    weights = [weight(x) for x in points]
    residual = np.array([function(x) * w for x, w in zip(points, weights, strict=True)])
    exact = np.array([[x**power * w for power in range(degree + 1)] for x, w in zip(points, weights, strict=True)])
    sizes = np.abs(exact.astype(float)).max(axis=0)
    basis, emphasis = exact.astype(float) / sizes, np.ones(NODES)
    coefficients = np.array([mp.mpf(0)] * (degree + 1))

    def improve(first: int) -> None:
        # The solver works in float64 on a residual that is kept exactly.
        scaled = basis[:, first:] * emphasis[:, None]
        step = np.linalg.lstsq(scaled, residual.astype(float) * emphasis, rcond=1e-17)[0] / sizes[first:]
        coefficients[first:] += step
        residual[:] -= exact[:, first:] @ step

    for _ in range(20):
        improve(0)
        emphasis *= np.abs(residual.astype(float)) ** 0.25
        emphasis = emphasis / emphasis.max() + 1e-6
    for power in range(degree + 1):
        improve(power)
        rounded = float(kind(float(coefficients[power])))
        residual[:] -= exact[:, power] * (rounded - coefficients[power])
        coefficients[power] = rounded
    return [float(each) for each in coefficients], float(np.abs(residual).max())


def squared(function: Real) -> Real:
    return lambda z: function(mp.sqrt(z))


# name: (description, function, weight, and for each precision the interval and degree)
FITS: dict[str, tuple[str, Real, Real, tuple[float, float, int], tuple[float, float, int]]] = {
    "EXP": (
        "(e^r - 1 - r) / r^2", lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.exp(r),
        (-0.347, 0.347, 4), (-0.347, 0.347, 9),
    ),
    "EXPM1": (
        "(e^r - 1 - r) / r^2", lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r**2 / mp.expm1(r)),
        (-0.347, 0.347, 5), (-0.347, 0.347, 10),
    ),
    "LOG": (
        "(2 atanh(s) / s - 2) / s^2, in s^2", squared(lambda s: (2 * mp.atanh(s) / s - 2) / s**2), lambda z: z / 2,
        (0, 0.0295, 2), (0, 0.0295, 6),
    ),
    "TANH": (
        "(tanh(x) / x - 1) / x^2, in x^2", squared(lambda x: (mp.tanh(x) / x - 1) / x**2), lambda z: z,
        (0, 0.391, 4), (0, 0.391, 11),
    ),
    "SIN": (
        "(sin(r) / r - 1) / r^2, in r^2", squared(lambda r: (mp.sin(r) / r - 1) / r**2), lambda z: z,
        (0, 0.617, 2), (0, 0.617, 5),
    ),
    "COS": (
        "(cos(r) - 1) / r^2, in r^2", squared(lambda r: (mp.cos(r) - 1) / r**2), lambda z: z,
        (0, 0.617, 3), (0, 0.617, 6),
    ),
    "ERF": (
        "erf(x) / x - 1, in x^2", squared(lambda x: mp.erf(x) / x - 1), squared(lambda x: x / mp.erf(x)),
        (0, 1, 6), (0, 1, 12),
    ),
    "EXP2": (
        "(2^r - 1) / r", lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r,
        (-0.5, 0.5, 4), (-0.5, 0.5, 10),
    ),
    "NORMAL_TAIL": (
        "log2(2 ncdf(-x)) / x", lambda x: mp.log(2 * mp.ncdf(-x), 2) / x, lambda x: x * mp.ncdf(-x) ** 0.85,
        (0, 5.75, 7), (0, 8.5, 22),
    ),
    "TAN": (
        "(tan(r) / r - 1) / r^2, in r^2", squared(lambda r: (mp.tan(r) / r - 1) / r**2), lambda z: z,
        (0, 0.617, 6), (0, 0.617, 14),
    ),
    "SINH": (
        "(sinh(x) / x - 1) / x^2, in x^2", squared(lambda x: (mp.sinh(x) / x - 1) / x**2), lambda z: z,
        (0, 1, 3), (0, 1, 6),
    ),
    "ASIN": (
        "(asin(x) / x - 1) / x^2, in x^2", squared(lambda x: (mp.asin(x) / x - 1) / x**2), lambda z: z,
        (0, 0.25, 4), (0, 0.25, 11),
    ),
    "ATAN": (
        "(atan(x) / x - 1) / x^2, in x^2", squared(lambda x: (mp.atan(x) / x - 1) / x**2), lambda z: z,
        (0, 1, 7), (0, 1, 19),
    ),
}  # fmt: skip


def main() -> None:
    lines = [HEADER, "# fmt: off"]
    for name, (description, function, weight, *cases) in FITS.items():
        lines += [f"# {description}", f"{name} = ("]
        for (low, high, degree), kind in zip(cases, (np.float32, np.float64), strict=True):
            coefficients, error = fit(function, weight, low, high, degree, kind)
            texts = [str(kind(each)) for each in reversed(coefficients)]
            rows = [", ".join(texts[start : start + 4]) for start in range(0, len(texts), 4)]
            lines += [f"    # On [{low}, {high}], within {error:.1e}", "    (" + ",\n     ".join(rows) + "),"]
        lines.append(")")
    TARGET.write_text("\n".join([*lines, "# fmt: on", ""]))


if __name__ == "__main__":
    main()
