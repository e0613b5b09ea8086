# mypy: disable-error-code="empty-body"
"""More vocabulary, for the CPU's launcher and thread pool. Atomics are sequentially consistent, on int64."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, primitive
from jittensor.core import dtypes


@primitive
def atomic_load(pointer: In, index: int) -> int: ...
@primitive
def atomic_exchange(pointer: Out, index: int, value: int) -> int: ...
@primitive
def atomic_add(pointer: Out, index: int, value: int) -> int:
    """Returns the value from before."""


@primitive
def compare_exchange(pointer: Out, index: int, expected: int, value: int) -> bool: ...
@primitive
def pause() -> None:
    """Tell the processor that this is a spin loop."""


@primitive
def reset_float_mode() -> None:
    """Round to nearest and keep denormals, on this thread."""


@primitive
def call_c(name: str, returns: dtypes.dtype | None, *arguments: Any) -> Any:
    """Call one of the C functions that `codegen.machine` allows. Pointers travel as int64."""


@primitive
def call_address(address: int, *arguments: Any) -> None: ...


@primitive
def real_address(place: Any) -> int:
    """A pointer or an address, for code outside the kernel language: in the checked mode, `address_of` is tagged."""
