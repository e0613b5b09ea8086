"""The steps are private, and composite.py has checked their shapes."""

from __future__ import annotations

from typing import Any

from jittensor.core.spec import Spec


def step(cell: str, reverse: bool, source: Spec, *others: Any) -> None:
    if not source.dtype.is_floating_point:
        raise NotImplementedError(f"it is not implemented for {source.dtype.name}")
