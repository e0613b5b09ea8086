"""What a launch may pass to a kernel, besides plain numbers, tables, tuples and constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import dtypes


class Address:
    """A pointer to elements, given as an int at each call."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: dtypes.dtype) -> None:
        self.dtype = dtype


class Word:
    """A scalar, given as a Python number at each call. The kernel sees the compute type of `dtype`."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: dtypes.dtype) -> None:
        self.dtype = dtype


class Scratch:
    """Uninitialised memory of the worker that runs the kernel, aligned to 64 bytes."""

    __slots__ = ("count", "dtype")

    def __init__(self, dtype: dtypes.dtype, count: int) -> None:
        self.dtype = dtype
        self.count = count


class Status:
    """Where a kernel calls `report(status, value)`; the launcher then returns that value instead of None."""

    __slots__ = ()


class Const:
    """A number, or a tuple of constants, known to the compiler: each value compiles a kernel of its own."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Routine:
    """A function that is compiled and cached on its own, and that a kernel calls through its address.

    Constants among the example arguments are compiled in; the caller passes the others.
    """

    __slots__ = ("example_arguments", "function", "returns")

    def __init__(
        self, function: Callable[..., Any], example_arguments: tuple[Any, ...], returns: dtypes.dtype | None = None
    ) -> None:
        self.function = function
        self.example_arguments = example_arguments
        self.returns = returns
