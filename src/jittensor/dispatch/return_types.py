"""The named tuples that operators with several named results return."""

from __future__ import annotations

from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator


class NamedResults(tuple[Any, ...]):
    __slots__ = ()
    __match_args__: tuple[str, ...] = ()

    def __repr__(self) -> str:
        fields = ",\n".join([f"{name}={value!r}" for name, value in zip(self.__match_args__, self, strict=True)])
        return f"torch.return_types.{self.__class__.__name__}(\n{fields})"


def return_type(operator: Operator) -> type[NamedResults] | None:
    fields = tuple([result.name for result in operator.schema.returns])
    return _make(operator.schema.name, fields) if len(fields) > 1 and all(fields) else None


@cache
def _make(name: str, fields: tuple[str, ...]) -> type[NamedResults]:
    members: dict[str, Any] = {field: property(itemgetter(position)) for position, field in enumerate(fields)}
    members |= {"__slots__": (), "__match_args__": fields, "__module__": "jittensor.return_types"}
    return type(name, (NamedResults,), members)
