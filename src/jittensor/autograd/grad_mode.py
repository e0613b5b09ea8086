"""Whether this thread records operators on the tape."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from jittensor.core.interrupts import started_surely
from jittensor.core.state import thread

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

_F = TypeVar("_F", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether this thread records operators for differentiation."""
    return thread.grad_enabled


def is_inference_mode_enabled() -> bool:
    return thread.inference


class _GradMode:
    """A context manager that also decorates functions and generators."""

    enabled = False
    inference: bool | None = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        # As a decorator, it may be written without parentheses.
        return cls()(arguments[0]) if arguments and callable(arguments[0]) else object.__new__(cls)

    def __enter__(self) -> None:
        self.previous = thread.grad_enabled, thread.inference
        thread.grad_enabled = self.enabled
        if self.inference is not None:
            thread.inference = self.inference

    @started_surely
    def __exit__(self, *exception: object) -> None:
        thread.grad_enabled, thread.inference = self.previous

    def __call__(self, function: _F) -> _F:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with copy.copy(self):
                return function(*arguments, **keywords)

        def generate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            generator = function(*arguments, **keywords)
            resume, message = generator.send, None
            while True:
                try:
                    with copy.copy(self):
                        item = resume(message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield item)
                except BaseException as error:
                    resume, message = generator.throw, error

        return cast(_F, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call))


class no_grad(_GradMode):
    """Record nothing: results do not require grad, and leaves may be written to."""


class enable_grad(_GradMode):
    """Record again inside `no_grad`."""

    enabled = True


class inference_mode(_GradMode):
    """Like `no_grad`. Its tensors are ordinary ones, so they may be used anywhere afterwards."""

    def __init__(self, mode: bool = True) -> None:
        self.inference, self.enabled = mode, not mode


class set_grad_enabled(_GradMode):
    """Turn recording on or off: from now on, or for a `with` block."""

    def __init__(self, mode: bool) -> None:
        self.enabled = bool(mode)
        super().__enter__()
        self.is_entered = True

    def __enter__(self) -> None:
        if not self.is_entered:
            super().__enter__()
        self.is_entered = False

    def __call__(self, function: _F) -> _F:
        self.is_entered = False
        self.__exit__()
        return super().__call__(function)
