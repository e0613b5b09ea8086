"""Prints the table in docs/accuracy.md: each elementary function's greatest error, in units in the last place."""

import sys
from typing import Any

import mpmath as mp
import numpy as np

from jittensor.codegen.arguments import Address
from jittensor.codegen.vocabulary import (
    Out,
    cast,
    convert,
    from_bits,
    iota,
    isnan,
    maximum,
    splat,
    to_bits,
    vmax,
    where,
)
from jittensor.core.dtypes import float32, float64, int32
from jittensor.kernels.pointwise import elementary
from jittensor.runtime.launch import Launch, bind

EXACT = {
    "exp": mp.exp, "exp2": lambda x: 2**x, "expm1": mp.expm1, "log": mp.log, "log2": lambda x: mp.log(x, 2),
    "log10": mp.log10, "log1p": mp.log1p, "tanh": mp.tanh, "sigmoid": mp.sigmoid, "erf": mp.erf, "sin": mp.sin,
    "cos": mp.cos, "tan": mp.tan, "sinh": mp.sinh, "cosh": mp.cosh, "asin": mp.asin, "acos": mp.acos, "atan": mp.atan,
    "asinh": mp.asinh, "acosh": mp.acosh, "atanh": mp.atanh,
}  # fmt: skip
BLOCK, WIDTH = 1 << 20, 16
SAMPLES = 10_000
INFINITY = float("inf")


def block_errors(start: int, stop: int, worst: Out, function: Any, is_periodic: bool) -> None:
    for block in range(start, stop):
        greatest = splat(cast(0, float64), WIDTH)
        for first in range(block * BLOCK, (block + 1) * BLOCK, WIDTH):
            x = from_bits(iota(WIDTH, int32) + convert(first, int32), float32)
            if is_periodic:  # the C library takes the larger ones
                x = where(abs(x) > 2.0**20, 0.0, x)
            got, exact = cast(function(x), float64), function(cast(x, float64))
            unit = maximum(from_bits(to_bits(exact) & 0x7FF << 52, exact) * 2.0**-23, 2.0**-149)
            is_special = isnan(exact) | (abs(cast(exact, float32)) == INFINITY)
            is_same = (got == cast(exact, float32)) | (isnan(got) & isnan(exact))
            greatest = maximum(greatest, where(is_special & is_same, 0.0, abs(got - exact) / unit))
        worst[block] = vmax(greatest)


def apply(index: int, out: Out, x: Out, function: Any) -> None:
    out[index] = function(x[index])


def float32_error(name: str) -> float:
    worst = np.empty((1 << 32) // BLOCK)
    arguments = (Address(float64), getattr(elementary, name), name in ("sin", "cos", "tan"))
    bind(Launch(block_errors, len(worst), 1e6, arguments))[0](worst.ctypes.data)
    return float(worst.max())


def float64_error(name: str) -> float:
    rng = np.random.default_rng(0)
    highest = 1023 if "log" in name or name in ("atan", "asinh", "acosh") else 20
    spread = rng.choice([-1, 1], SAMPLES) * np.exp2(rng.uniform(-1074, highest, SAMPLES))
    x = np.concatenate([spread, *[rng.uniform(-size, size, SAMPLES) for size in (1, 6, 700)]])
    got = np.empty_like(x)
    arguments = (Address(float64), Address(float64), getattr(elementary, name))
    bind(Launch(apply, len(x), 1.0, arguments, per_item=True))[0](got.ctypes.data, x.ctypes.data)
    with mp.workprec(80):
        pairs = [(y, EXACT[name](mp.mpf(each))) for each, y in zip(x, got, strict=True) if np.isfinite(y)]
        return max(float(abs(y - exact) / np.spacing(abs(float(exact)))) for y, exact in pairs)


if __name__ == "__main__":
    for name in sys.argv[1:] or EXACT:
        print(f"| `{name}` | {float32_error(name):.2f} | {float64_error(name):.2f} |", flush=True)
