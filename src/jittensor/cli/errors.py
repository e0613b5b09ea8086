"""How commands report what went wrong."""

from __future__ import annotations

import sys

from jittensor.dispatch.errors import USER_ERRORS

# What an operator may raise for arguments that it cannot take.
CALL_ERRORS: tuple[type[Exception], ...] = (*USER_ERRORS, ArithmeticError, MemoryError)


class CommandError(Exception):
    """Ends a command with one line on standard error, and status 1."""


def note(message: str) -> None:
    print(f"jittensor: {message}", file=sys.stderr)


def summarise(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:300]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
