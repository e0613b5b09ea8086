"""The Kullback-Leibler divergence, by a rule for each pair of classes."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.distributions._base import Distribution, Method

__all__ = ["kl_divergence", "register_kl"]

_KL_REGISTRY: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Method], Method]:
    """A decorator that makes a function of `p` and `q` the rule for these classes and their subclasses."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"register_kl: expected a subclass of Distribution, but got {kind!r}")

    def register(rule: Method) -> Method:
        _KL_REGISTRY[type_p, type_q] = rule
        _rule_for.cache_clear()
        return rule

    return register


@lru_cache(1024)
def _rule_for(type_p: type, type_q: type) -> Callable[[Any, Any], Tensor]:
    """The rule whose classes come first in the order in which Python looks for methods."""
    pairs = [(p, q) for p in type_p.__mro__ for q in type_q.__mro__ if (p, q) in _KL_REGISTRY]
    if not pairs:
        raise NotImplementedError(
            f"No KL(p || q) is implemented for p type {type_p.__name__} and q type {type_q.__name__}"
        )
    best_for_p, best_for_q = pairs[0], min(pairs, key=lambda pair: type_q.__mro__.index(pair[1]))
    if _KL_REGISTRY[best_for_p] is not _KL_REGISTRY[best_for_q]:
        message = (
            f"Ambiguous kl_divergence({type_p.__name__}, {type_q.__name__}). "
            f"Please register_kl({best_for_p[0].__name__}, {best_for_q[1].__name__})"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return _KL_REGISTRY[best_for_p]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `log p(x) - log q(x)` over samples of `p`, for each member of the batch."""
    kinds: tuple[type, type] = type(p), type(q)
    return _rule_for(*kinds)(p, q)
