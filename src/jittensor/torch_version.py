"""The release of PyTorch that jittensor follows, which is `__version__` under `jittensor run`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

__all__ = ["TorchVersion"]

_PATTERN = r"v?([0-9]+(?:\.[0-9]+)*)[-._]?(?:(dev|a|b|rc|post)([0-9]*))?(?:\.dev[0-9]*)?(\+[\w.]+)?"
_STAGES = ("dev", "a", "b", "rc", None, "post")


def _rank(version: Any) -> tuple[Any, ...] | None:
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    if not (match := re.fullmatch(_PATTERN, text)):
        return None
    numbers = [int(each) for each in match[1].split(".")]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers, _STAGES.index(match[2]), int(match[3] or 0), match[4] or ""


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: str, other: Any) -> bool:
        ours, theirs = _rank(self), _rank(other)
        return compare(str(self), other) if ours is None or theirs is None else compare(ours, theirs)

    return method


class TorchVersion(str):
    """A string that compares as a version: with `"2.9"`, `(2, 9)` or a `packaging` version."""

    __slots__ = ()
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = str.__hash__


__version__ = TorchVersion("2.13.0")
