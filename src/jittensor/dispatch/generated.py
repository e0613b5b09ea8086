"""Python functions written at run time, so that a call does only the work that its case needs.

Sources hold no text from users, only numbered variables; all else comes in by name.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any


def define(name: str, parameters: Iterable[str], body: Iterable[str], names: dict[str, Any]) -> Callable[..., Any]:
    """A function whose globals are `names`. Tracebacks show it as `name`."""
    source = f"def generated({', '.join(parameters)}):\n    " + "\n    ".join(body)
    if "python" in os.environ.get("JITTENSOR_DEBUG", ""):
        print(f"# {name}\n{source}", file=sys.stderr)
    # A copy of the code, since the interpreter specialises code for the globals that it last saw.
    return FunctionType(_compile(source).replace(co_name=name, co_qualname=name), names)


def indent(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def as_tuple(expressions: Iterable[str]) -> str:
    return "(" + "".join([f"{expression}, " for expression in expressions]) + ")"


def constant(names: dict[str, Any], value: Any) -> str:
    """The name under which generated code finds `value`."""
    name = f"c{len(names)}"
    names[name] = value
    return name


@lru_cache(maxsize=1024)
def _compile(source: str) -> CodeType:
    module = compile(source, "<jittensor>", "exec")
    return next(item for item in module.co_consts if isinstance(item, CodeType))
