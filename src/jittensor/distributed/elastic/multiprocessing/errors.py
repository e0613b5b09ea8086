"""Reporting a rank's failure."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

__all__ = ["record"]


def record(fn: Callable[..., Any], error_handler: Any = None) -> Callable[..., Any]:
    """Returns `fn`: a rank that fails prints its traceback and ends the job anyway."""
    return fn
