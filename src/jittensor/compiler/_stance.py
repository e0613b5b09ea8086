"""Whether compiled functions may trace and replay, for the whole process."""

from __future__ import annotations

import contextlib
from typing import Any, Self

_STANCES = (
    "default", "force_eager", "eager_on_recompile", "fail_on_recompile", "eager_then_compile", "aot_eager_then_compile",
)  # fmt: skip
current = "default"


class set_stance(contextlib.ContextDecorator):
    """Call it, use it in a `with` block, or decorate a function with it.

    "force_eager" ignores `compile`. Where no trace holds, "eager_on_recompile" runs eagerly and "fail_on_recompile"
    raises. The others are the default, in which a first call is eager anyway. The options have no effect.
    """

    def __init__(
        self, stance: str = "default", *, skip_guard_eval_unsafe: bool = False, force_backend: Any = None
    ) -> None:
        global current
        if stance not in _STANCES:
            raise ValueError(f"set_stance: expected one of {', '.join(_STANCES)}, got {stance!r}")
        self.stance, self.previous, current = stance, current, stance

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        global current
        current = self.previous

    def __call__(self, function: Any) -> Any:
        self.__exit__()
        return super().__call__(function)

    def _recreate_cm(self) -> Self:
        return type(self)(self.stance)
