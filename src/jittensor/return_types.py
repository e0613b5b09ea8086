"""The named tuples that operators such as `max` and `sort` return, each under its operator's name."""

from jittensor.dispatch import return_types as _return_types
from jittensor.dispatch import table as _table


def __getattr__(name: str) -> type[_return_types.NamedResults]:
    for operator in _table.overloads(name):
        if found := _return_types.return_type(operator):
            return found
    raise AttributeError(f"module 'jittensor.return_types' has no attribute {name!r}")
