"""One call at a realistic size for each entry of PyTorch's operator database. `bench/operators.py` times them."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


class T:
    """A tensor argument, uniform between `low` and `high`. `then` changes the array, say to make it symmetric.

    A floating one is differentiated, unless it is `constant`.
    """

    def __init__(
        self,
        *shape: int,
        low: float = -2.0,
        high: float = 2.0,
        dtype: str = "float32",
        then: Callable[[np.ndarray], np.ndarray] = lambda array: array,
        constant: bool = False,
    ) -> None:
        self.shape, self.low, self.high, self.dtype, self.then, self.constant = shape, low, high, dtype, then, constant

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        array = rng.uniform(self.low, self.high, self.shape)
        if self.dtype.startswith("complex"):
            array = array + 1j * rng.uniform(self.low, self.high, self.shape)
        return np.array(self.then(np.asarray(array > 0 if self.dtype == "bool" else array, self.dtype)), self.dtype)


def index(limit: int, *shape: int) -> T:
    return T(*shape, low=0, high=limit, dtype="int64")


@dataclass
class Entry:
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    call: Callable[..., Any] | None


ENTRIES: dict[str, Entry] = {}
MATRIX = T(1000, 1000)
POSITIVE = T(1000, 1000, low=0.1, high=10)
MASK = T(1000, 1000, dtype="bool")
IMAGES = T(16, 32, 56, 56)


def entry(names: str, *arguments: Any, call: Callable[..., Any] | None = None, **keywords: Any) -> None:
    """Time each of the functions or methods `names`, or else `call(library, *arguments)`.

    A name may end in a variant, as `div.floor_rounding` does. A `T` may stand in a list.
    """
    for name in names.split():
        assert name not in ENTRIES, f"{name} is listed twice"
        ENTRIES[name] = Entry(arguments, keywords, call)


def load(families: list[str] | None = None) -> dict[str, Entry]:
    for family in families or [module.name for module in pkgutil.iter_modules(__path__)]:
        importlib.import_module(f"{__name__}.{family}")
    return ENTRIES
