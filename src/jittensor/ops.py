"""Every operator, as `ops.NAMESPACE.NAME` and `ops.NAMESPACE.NAME.OVERLOAD`. The built-in ones are in `aten`."""

from typing import Any as _Any

from jittensor.dispatch import aten

__all__ = ["aten"]


def __getattr__(name: str) -> _Any:
    from jittensor.library._registry import RESERVED, namespace

    if name.startswith("__") or name in RESERVED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, namespace(name))
