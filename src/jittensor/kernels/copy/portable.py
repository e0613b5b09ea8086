from __future__ import annotations

from typing import Any

from jittensor.dispatch import Buffer, Plan


def copy_into_new(plan: Plan, out: Buffer, self: Buffer, *options: Any) -> None:
    plan.copy(out, self)
