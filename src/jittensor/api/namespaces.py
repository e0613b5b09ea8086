"""Namespaces such as `linalg`, whose functions are the operators that the declarations put there."""

from __future__ import annotations

from typing import Any

from jittensor.api.operators import offered
from jittensor.dispatch.binding import bind_function


def functions_of(python_module: str) -> dict[str, Any]:
    """`linalg_det` is `linalg.det`, and so on."""
    prefix = f"{python_module}_"
    names = [name for name in offered("function", python_module) if name.startswith(prefix)]
    return {name.removeprefix(prefix): bind_function(name, "function") for name in names}
