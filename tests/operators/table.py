"""The table of operator cases. The `cases.py` of each family adds its own with `case`."""

import importlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FLOATS = ("float32", "float64", "float16", "bfloat16")
COMPLEXES = ("complex64", "complex128")
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
INEXACT = FLOATS + COMPLEXES
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEXES
EXACT = (*INTEGERS, "bool")
ALL = (*NUMBERS, "bool")


class T:
    """A random tensor argument: of the dtype under test, unless `dtype` fixes it.

    `values` gives its elements instead. Only those of the dtype under test and not `constant` are differentiated.
    """

    def __init__(self, *shape, low=-2.0, high=2.0, dtype=None, values=None, constant=False):
        self.shape, self.low, self.high, self.dtype, self.values = shape, low, high, dtype, values
        self.constant = constant or dtype is not None

    def draw(self, rng, dtype):
        """The elements, in the widest type of their kind."""
        dtype = self.dtype or dtype
        if self.values is not None:
            return np.array(self.values)
        if dtype == "bool":
            return np.asarray(rng.random(self.shape) < 0.5)
        if dtype in INTEGERS:
            low = max(0, np.ceil(self.low)) if dtype == "uint8" else np.ceil(self.low)
            return np.asarray(rng.integers(low, max(low + 1, np.ceil(self.high)), self.shape))
        real, imag = rng.uniform(self.low, self.high, (2, *self.shape))
        return np.asarray(real + 1j * imag if dtype in COMPLEXES else real)


def index(limit, *shape):
    """Random int64 indices from 0 up to `limit`."""
    return T(*shape, low=0, high=limit, dtype="int64")


@dataclass
class Case:
    name: str
    function: Callable
    inputs: tuple
    dtypes: tuple
    grad: int
    forward_mode: bool
    meta: bool
    conjugates: bool
    tolerance: float

    @property
    def seed(self):
        return zlib.crc32(self.name.encode())

    def dtypes_to_test(self, full):
        """All of them, or the first and one that the name picks."""
        return (
            self.dtypes if full else tuple(dict.fromkeys([self.dtypes[0], self.dtypes[self.seed % len(self.dtypes)]]))
        )


CASES = {}


def case(name, function, *inputs, dtypes=FLOATS, grad=2, forward_mode=True, meta=True, conjugates=True, tolerance=1.0):
    """Compare `function(library, *tensors)` in jittensor and PyTorch.

    `grad` is the highest order of derivative to check. `tolerance` scales that of the dtype, for long sums.
    `conjugates` is false for a function that refuses conjugate views, as `view_as_real` does.
    """
    assert name not in CASES, f"two cases are named {name}"
    CASES[name] = Case(name, function, inputs, tuple(dtypes), grad, forward_mode, meta, conjugates, tolerance)


def load_cases():
    tests = Path(__file__).parents[1]
    for path in sorted(tests.rglob("cases*.py")):
        importlib.import_module(".".join(path.relative_to(tests.parent).with_suffix("").parts))
    return list(CASES.values())
