"""Each thread has a stack of modes, which see every operator call before the tape does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from jittensor.core.interrupts import started_surely
from jittensor.core.state import thread

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

# The modes of all threads. While it is empty a call skips the slower look-up of its own thread's stack.
ENTERED: list[Mode] = []


class Mode:
    """Use one in a `with` block. The mode entered last sees a call first."""

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        """Compute a call. Meanwhile this mode is off the stack, so `operator.call` goes on to the next."""
        return operator.call(*arguments)

    def takes_whole(self, operator: Operator) -> bool:
        """Whether to see this implicit composite itself, rather than the operators that it calls."""
        return False

    def __enter__(self) -> Self:
        # Here and below, operators stand for `append` and `pop`, since an interrupt can fall after any call.
        ENTERED[:0] = [self]
        thread.modes += [self]
        return self

    @started_surely
    def __exit__(self, *exception: object) -> None:
        try:
            thread.modes.remove(self)
        finally:
            ENTERED.remove(self)


class Transform(Mode):
    """One level of a function transform. It also takes the calls of `autograd.Function`, which are not operators."""

    is_forward = False
    # Whether some tensor may be on an outer tape although its `requires_grad` is false.
    hides_gradients = False

    def apply_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The result, and the `ctx` that `forward` was given if it ran just once. This mode is off the stack."""
        raise NotImplementedError

    def resumed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """From within `handle`, call a function whose operators this mode sees again."""
        thread.modes += [self]
        try:
            return function(*arguments)
        finally:
            thread.modes.pop()


def enter_mode(operator: Operator, arguments: tuple[Any, ...]) -> Any:
    stack = thread.modes
    if operator.is_implicit and not stack[-1].takes_whole(operator):
        return operator.below_tape(*arguments)
    mode = stack[-1]
    del stack[-1]
    try:
        return mode.handle(operator, arguments)
    finally:
        stack.append(mode)
