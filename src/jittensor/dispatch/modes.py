"""Each thread has a stack of modes, which see every operator call before the tape does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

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
        ENTERED.append(self)
        thread.modes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        thread.modes.remove(self)
        ENTERED.remove(self)


def enter_mode(operator: Operator, arguments: tuple[Any, ...]) -> Any:
    stack = thread.modes
    if operator.is_implicit and not stack[-1].takes_whole(operator):
        return operator.below_tape(*arguments)
    mode = stack.pop()
    try:
        return mode.handle(operator, arguments)
    finally:
        stack.append(mode)
