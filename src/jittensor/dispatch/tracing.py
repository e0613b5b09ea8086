"""Where `compile`, which lies above, hears of the calls that a thread makes while it is traced."""

from __future__ import annotations

import functools
from _thread import get_ident
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Tracer(Protocol):
    def give_up(self, reason: str) -> None:
        """End the trace, since a replay would miss something. The call goes on."""

    def record(self, operator: Operator, runner: Callable[..., Any], *arguments: Any) -> Any:
        """Run a planned call."""

    def call_back(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run a function that `called_at_replay` marks."""

    def call_opaque(self, operator: Operator, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Run an operator whose kernel is any Python."""


# By thread.
TRACERS: dict[int, Tracer] = {}


def tracer() -> Tracer | None:
    return TRACERS.get(get_ident()) if TRACERS else None


def called_at_replay(function: _Function) -> _Function:
    """Marks a method, such as an optimizer's step, that a trace calls again rather than looking inside it.

    It may read and write parameters and their gradients, and any Python state of its own.
    """

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if TRACERS and (found := tracer()):
            return found.call_back(function, args, kwargs)
        return function(*args, **kwargs)

    return cast(_Function, call)
