"""Writes src/jittensor/kernels/special/coefficients.py, the polynomials of the special functions.

Each is the function's Chebyshev series, cut off where the rest is small beside a unit in the last place, and
rewritten in powers of the distance from a centre. mpmath supplies the values.
"""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 50
TARGET = Path(__file__).parents[1] / "src/jittensor/kernels/special/coefficients.py"
HEADER = '''"""Written by tools/fit_special.py.

A fit is a polynomial for float32, one for float64 (both with the highest power first) and the centre of their powers.
"""
'''
NODES = 48
# What may be cut off, as a part of the machine epsilon.
CUT = 0.15
UNIFORM_TERMS = 30
Real = Callable[[Any], Any]


class Fit(NamedTuple):
    description: str
    function: Real
    low: float
    high: float
    # What the error is measured against; by default the function's least size.
    size: float | None = None
    # Powers of the argument itself suit a series whose terms do not cancel.
    is_centred: bool = True

    @property
    def centre(self) -> float:
        return float(np.float32((self.low + self.high) / 2)) if self.is_centred else 0.0


def chebyshev_series(fit: Fit) -> tuple[list[Any], Any]:
    """The series, and the size that its error is measured against."""
    angles = [mp.mpf(2 * k + 1) / (2 * NODES) for k in range(NODES)]
    low, high = mp.mpf(fit.low), mp.mpf(fit.high)
    values = [fit.function((low + high + (high - low) * mp.cospi(angle)) / 2) for angle in angles]
    series = [mp.fdot(values, [mp.cospi(n * angle) for angle in angles]) * 2 / NODES for n in range(NODES)]
    return [series[0] / 2, *series[1:]], fit.size or min(map(abs, values))


def powers_of(series: list[Any], fit: Fit) -> list[Any]:
    """The same polynomial in powers of the distance from the centre, lowest first."""
    slope = 2 / (mp.mpf(fit.high) - fit.low)
    offset = (fit.centre - mp.mpf(fit.low)) * slope - 1
    previous, current, total = np.zeros((3, len(series) + 1), object)
    previous[:2], current[0] = (offset, slope), 1
    for coefficient in series:
        total += current * coefficient
        previous, current = current, 2 * (current * offset + np.roll(current, 1) * slope) - previous
    return list(total[:-1])


def uniform_series() -> list[Any]:
    """The Taylor series of eta / mu, where eta^2 / 2 = mu - log(1 + mu), lowest power first."""
    # Differentiating gives mu mu' = eta (1 + mu), which fixes one coefficient of mu after another.
    mu = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, UNIFORM_TERMS + 1):
        mu.append(mu[n - 1] / (n + 1) - mp.fsum(mu[k] * mu[n + 1 - k] for k in range(2, n)) / 2)
    inverse = [mp.mpf(1)]
    for n in range(1, UNIFORM_TERMS):
        inverse.append(-mp.fsum(mu[k + 1] * inverse[n - k] for k in range(1, n + 1)))
    return inverse


def in_square(function: Real) -> Real:
    return lambda z: function(mp.sqrt(z))


def in_power(exponent: float, function: Real) -> Real:
    return lambda v: function(v ** (1 / mp.mpf(exponent)))


def hankel(order: int, x: Any) -> Any:
    return mp.mpc(mp.besselj(order, x), mp.bessely(order, x)) * mp.expj(-x) * mp.sqrt(x)


def airy_wave(x: Any) -> Any:
    return mp.mpc(mp.airyai(-x), mp.airybi(-x)) * mp.expj(2 * x**1.5 / 3) * x**0.25


def scaled_erfc(t: Any) -> Any:
    x = 3 * t / (1 - t)
    return ((x + 0.5) * mp.erfc(x) * mp.exp(x * x) - 0.5) / t


def inverse_erf(w: Any) -> Any:
    y = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(y) / y


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
FITS = {
    "SINC": Fit("(sinc(x) - 1) / x^2, in x^2", in_square(lambda x: (mp.sincpi(x) - 1) / x**2), 0, 0.25, 2.5, False),
    "LGAMMA": Fit("lgamma(2 + x) / x", lambda x: mp.loggamma(2 + x) / x, -0.5, 0.5),
    "STIRLING": Fit(
        "x (lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2), in 1 / x^2",
        in_power(-2, lambda x: x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)),
        0, 0.05, 4, False,
    ),
    "DIGAMMA": Fit("digamma(1 + x) / (1 + x - its root)", lambda x: mp.digamma(1 + x) / (1 + x - DIGAMMA_ROOT), 0, 1),
    "DIGAMMA_FAR": Fit(
        "x^2 (log(x) - 1 / (2 x) - digamma(x)), in 1 / x^2",
        in_power(-2, lambda x: x**2 * (mp.log(x) - 0.5 / x - mp.digamma(x))), 0, 0.0625, 16, False,
    ),
    "TRIGAMMA_FAR": Fit(
        "x^3 (trigamma(x) - 1 / x - 1 / (2 x^2)), in 1 / x^2",
        in_power(-2, lambda x: x**3 * mp.psi(1, x) - x**2 - x / 2), 0, 0.0625, 16, False,
    ),
    "ATANH": Fit(
        "2 (atanh(x) - x) / x^3, in x^2", in_square(lambda x: 2 * (mp.atanh(x) - x) / x**3), 0, 0.112, 4, False,
    ),
    "ERFCX": Fit("((x + 1/2) erfcx(x) - 1/2) / t, in t = x / (x + 3)", scaled_erfc, 0, 1, 0.5),
    "ERFINV": Fit("erfinv(x) / x, in -log(1 - x^2)", inverse_erf, 0, 6),
    "I0": Fit("(I0(x) - 1) / x^2, in x^2", in_square(lambda x: (mp.besseli(0, x) - 1) / x**2), 0, 64, None, False),
    "I1": Fit(
        "(I1(x) / x - 1/2) / x^2, in x^2", in_square(lambda x: (mp.besseli(1, x) / x - 0.5) / x**2), 0, 64, None, False,
    ),
    **{
        f"I{n}_FAR": Fit(
            f"I{n}(x) exp(-x) sqrt(x), in 1 / x",
            in_power(-1, lambda x, n=n: mp.besseli(n, x) * mp.exp(-x) * mp.sqrt(x)), 0, 0.125,
        )
        for n in (0, 1)
    },
    "K0": Fit(
        "K0(x) + log(x) I0(x), in x^2", in_square(lambda x: mp.besselk(0, x) + mp.log(x) * mp.besseli(0, x)),
        0, 1, 0.4, False,
    ),
    "K1": Fit(
        "(K1(x) - log(x) I1(x) - 1 / x) / x, in x^2",
        in_square(lambda x: (mp.besselk(1, x) - mp.log(x) * mp.besseli(1, x) - 1 / x) / x), 0, 1, 0.6, False,
    ),
    **{
        f"K{n}_FAR": Fit(
            f"K{n}(x) exp(x) sqrt(x), in 1 / sqrt(x)",
            in_power(-0.5, lambda x, n=n: mp.besselk(n, x) * mp.exp(x) * mp.sqrt(x)), 0, 1,
        )
        for n in (0, 1)
    },
    "J0": Fit("(J0(x) - 1) / x^2, in x^2", in_square(lambda x: (mp.besselj(0, x) - 1) / x**2), 0, 16, 0.025),
    "J1": Fit(
        "(J1(x) / x - 1/2) / x^2, in x^2", in_square(lambda x: (mp.besselj(1, x) / x - 0.5) / x**2), 0, 16, 0.006,
    ),
    "Y0": Fit(
        "Y0(x) - 2 log(x) J0(x) / pi, in x^2",
        in_square(lambda x: mp.bessely(0, x) - 2 * mp.log(x) * mp.besselj(0, x) / mp.pi), 0, 16, 0.4,
    ),
    "Y1": Fit(
        "(Y1(x) - 2 (log(x) J1(x) - 1 / x) / pi) / x, in x^2",
        in_square(lambda x: (mp.bessely(1, x) - 2 * (mp.log(x) * mp.besselj(1, x) - 1 / x) / mp.pi) / x), 0, 16, 0.1,
    ),
    **{
        f"HANKEL{n}_{part.upper()}": Fit(
            f"The {part} part of (J{n}(x) + i Y{n}(x)) exp(-i x) sqrt(x), in 1 / x",
            in_power(-1, lambda x, n=n, part=part: getattr(hankel(n, x), part)), 0, 0.25,
        )
        for n in (0, 1)
        for part in ("real", "imag")
    },
    "AIRY": Fit("Ai(x)", mp.airyai, -2, 1),
    "AIRY_DECAY": Fit(
        "Ai(x) exp(2/3 x^(3/2)) x^(1/4), in x^(-3/4)",
        in_power(-0.75, lambda x: mp.airyai(x) * mp.exp(2 * x**1.5 / 3) * x**0.25), 0, 1,
    ),
    **{
        f"AIRY_{part.upper()}": Fit(
            f"The {part} part of (Ai(-x) + i Bi(-x)) exp(2/3 i x^(3/2)) x^(1/4), in x^(-3/4)",
            in_power(-0.75, lambda x, part=part: getattr(airy_wave(x), part)), 0, 0.6,
        )
        for part in ("real", "imag")
    },
}  # fmt: skip


def written(numbers: list[Any], kind: type, indent: str = "") -> str:
    text = ", ".join(str(kind(float(each))) for each in numbers)
    return textwrap.fill(f"({text})", 116, initial_indent=indent, subsequent_indent=indent + " ")


def main() -> None:
    lines = [HEADER, "# fmt: off"]
    for name, fit in FITS.items():
        series, size = chebyshev_series(fit)
        lines += [f"# {fit.description}, on [{fit.low}, {fit.high}]", f"{name} = ("]
        for kind in (np.float32, np.float64):
            allowed = CUT * float(np.finfo(kind).eps) * size
            count = next(n for n in range(2, NODES - 4) if mp.fsum(series[n:], absolute=True) < allowed)
            lines.append(written(powers_of(series[:count], fit)[::-1], kind, "    ") + ",")
        lines += [f"    {fit.centre},", ")"]
    root = DIGAMMA_ROOT - 1
    parts = [written([high := float(kind(float(root))), root - high], kind) for kind in (np.float32, np.float64)]
    bernoulli = [mp.bernoulli(2 * k) / mp.factorial(2 * k) for k in range(1, 11)]
    lines += [
        "# The positive root of digamma less one, in two parts, for each precision",
        f"DIGAMMA_ROOT = ({', '.join(parts)})",
        "# B(2 k) / (2 k)! for k from 1",
        f"BERNOULLI = (\n{written(bernoulli, float, '    ')}\n)",
        "# The Taylor series of eta / mu, where eta^2 / 2 = mu - log(1 + mu), lowest power first",
        f"UNIFORM = (\n{written(uniform_series(), float, '    ')}\n)",
    ]
    TARGET.write_text("\n".join([*lines, "# fmt: on", ""]))


if __name__ == "__main__":
    main()
