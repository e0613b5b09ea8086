"""Several operators' scalar functions as one. Each value is rounded as its tensor would be, so no bit changes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import cast
from jittensor.compiler._recording import view_key
from jittensor.core import dtypes
from jittensor.dispatch.generated import define
from jittensor.dispatch.plan import Buffer
from jittensor.kernels.pointwise.engine import Map


class Term(NamedTuple):
    """An argument from 0 up is an operand of the whole formula. One below 0 is the earlier term `~argument`."""

    function: Callable[..., Any]
    arguments: tuple[int, ...]
    dtype: dtypes.dtype


Terms = tuple[Term, ...]


def terms_of(work: Map) -> Terms:
    own = (Term(work.function, tuple(range(len(work.operands))), work.out.dtype),)
    return getattr(work.function, "terms", own)


@functools.lru_cache(maxsize=4096)
def formula(terms: Terms) -> Callable[..., Any]:
    """The scalar function, with `terms` and `source` as attributes. It holds no size, stride or scalar's value."""
    names: dict[str, Any] = {"cast": cast}
    lines = []
    for position, (function, arguments, dtype) in enumerate(terms):
        name = function.__name__ if function.__name__.isidentifier() and function.__name__.isascii() else "function"
        names |= {f"{name}_{position}": function, dtype.name: dtype}
        operands = ", ".join([f"x{each}" if each >= 0 else f"t{~each}" for each in arguments])
        lines.append(f"t{position} = cast({name}_{position}({operands}), {dtype.name})")
    lines.append(f"return t{len(terms) - 1}")
    parameters = [f"x{each}" for each in range(1 + max([-1, *[each for term in terms for each in term.arguments]]))]
    function = define("fused", parameters, lines, names)
    function.__dict__.update(terms=terms, source="\n    ".join([f"def fused({', '.join(parameters)}):", *lines]))
    return function


def substituted(outer: Map, inner: dict[int, Map]) -> Map:
    """`outer`, with the operand at each of some positions computed in place of being read."""
    operands: list[Any] = []
    terms: list[Term] = []
    places: dict[Any, int] = {}

    def place(operand: Any) -> int:
        # Scalars are never merged: the code would then depend on which of them are equal.
        key = view_key(operand) if isinstance(operand, Buffer) else len(operands)
        if key not in places:
            places[key] = len(operands)
            operands.append(operand)
        return places[key]

    def add(work: Map, computed: dict[int, int]) -> int:
        given = [computed[at] if at in computed else place(each) for at, each in enumerate(work.operands)]
        first = len(terms)
        for term in terms_of(work):
            arguments = [given[each] if each >= 0 else each - first for each in term.arguments]
            terms.append(term._replace(arguments=tuple(arguments)))
        return ~(len(terms) - 1)

    distinct = {id(each): each for each in inner.values()}
    results = {key: add(each, {}) for key, each in distinct.items()}
    add(outer, {at: results[id(each)] for at, each in inner.items()})
    parts = [outer, *distinct.values()]
    vectorised = all(each.vectorised and not each.out.dtype.is_complex for each in parts)
    return Map(formula(tuple(terms)), outer.out, tuple(operands), sum([each.cost for each in parts]), vectorised)
