"""Whether a CUDA kernel may move several elements in one access."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import address_of


def is_aligned(pointer: Any, width: int) -> bool:
    """Whether the address is a multiple of the size of `width` elements, which is a power of two."""
    size = address_of(pointer + width) - address_of(pointer)
    return address_of(pointer) & size - 1 == 0
