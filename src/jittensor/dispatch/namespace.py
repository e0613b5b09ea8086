"""Operators by attribute: `aten.add(x, y)` chooses an overload, and `aten.add.Tensor(x, y)` names one."""

from __future__ import annotations

from typing import Any

from jittensor.dispatch import catalog
from jittensor.dispatch.binding import bind_function
from jittensor.schema.signature import FunctionSchema


class Namespace:
    def __init__(self, namespace: str) -> None:
        self.__name__ = namespace
        self._prefix = "" if namespace == "aten" else f"{namespace}::"

    def __getattr__(self, name: str) -> Any:
        entries = catalog.entries().get(self._prefix + name)
        if entries is None:
            raise AttributeError(f"the namespace {self.__name__} has no operator {name!r}")
        # Functions with attributes, as calling one costs less than calling an object.
        packet: Any = bind_function(self._prefix + name)
        packet.overloads = lambda: [overload or "default" for overload in entries]
        for overload, entry in entries.items():
            function: Any = bind_function(entry.name, overload=overload)
            function.__name__ = function.__qualname__ = f"{name}.{overload or 'default'}"
            function._schema = FunctionSchema.parse(f"{self.__name__}::{entry.signature.removeprefix(self._prefix)}")
            function.overloadpacket, function.tags = packet, entry.tags
            setattr(packet, overload or "default", function)
        setattr(self, name, packet)
        return packet

    def __dir__(self) -> list[str]:
        names = [name.rpartition("::") for name in catalog.entries()]
        return [name for namespace, _, name in names if (namespace or "aten") == self.__name__]

    def __repr__(self) -> str:
        return f"<operator namespace {self.__name__}>"


aten = Namespace("aten")
# Steps of other operators, declared as `jittensor::name`. They are internal.
private = Namespace("jittensor")
