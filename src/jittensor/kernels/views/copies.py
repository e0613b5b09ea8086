"""The `*_copy` form of any view. The kernel `of_NAME` or `of_NAME__OVERLOAD` copies what that operator views."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core.devices import contiguous_format
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_clone = operator("clone")


def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith("of_"):
        raise AttributeError(name)
    view = operator(name.removeprefix("of_").replace("__", "."))

    def copy(*arguments: Any) -> Tensor | tuple[Tensor, ...]:
        viewed = view.call(*arguments)
        if isinstance(viewed, Tensor):
            return _clone.call(viewed, contiguous_format)
        return tuple([_clone.call(part, contiguous_format) for part in viewed])

    return copy
