"""Writes the lines with which a node keeps what its rules take, and checks and restores it in the backward pass."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.nodes import Node, Port, freed_error, modified_error
from jittensor.autograd.packing import PACKING, pack_saved
from jittensor.autograd.rules import result_position
from jittensor.core.dtypes import FLOATING
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import operator
from jittensor.dispatch.generated import as_tuple, constant, indent
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves
from jittensor.schema.signature import Type


def _versions(value: Any) -> list[int]:
    return [tensor._counter.version for tensor in leaves(value)]


def _check_versions(node: Node, value: Any, versions: list[int]) -> None:
    for tensor, version in zip(leaves(value), versions, strict=False):
        if tensor._counter.version != version:
            raise modified_error(node.name(), tensor, version)


def _specs(value: Any) -> Any:
    return tuple(map(_specs, value)) if isinstance(value, list | tuple) else None if value is None else value._spec


def _back_on_tape(saved: Tensor, node: Node, position: int) -> Tensor:
    """A saved result as a value of its node again, for a backward pass that is itself recorded."""
    result = detached(saved)
    if result._spec.dtype.category >= FLOATING and (node.spec is None or position == 0):
        result._node = Port(node, position, result._spec) if node.spec is None else node
    return result


_NAMES = {
    "detached": detached, "thread": thread, "freed_error": freed_error, "modified_error": modified_error,
    "versions": _versions, "check_versions": _check_versions, "specs": _specs, "back_on_tape": _back_on_tape,
    "PACKING": PACKING, "pack_saved": pack_saved,
}  # fmt: skip


class Saver:
    """Its lines use the recorder's variables, and go into functions whose globals are `names`."""

    def __init__(self, op: Operator, names: dict[str, Any]) -> None:
        self.op, self.names = op, names
        names |= _NAMES
        self.variables: list[str] = []  # the items of `node.saved`
        self.before: list[str] = []  # lines that run before the operator
        self.after: list[str] = []  # and after it
        self._checks: list[str] = []
        self.holds_tensors = False

    def save(self, name: str, is_needed: str) -> str:
        """Keep what a rule's parameter names, and return its variable. A tensor is kept only if `is_needed`."""
        variable, stem = f"s{len(self.variables)}", name.removesuffix("_spec")
        value, type, result = self._find(stem)
        lines = self.before if result is None else self.after
        self.variables.append(variable)
        if type.base != "Tensor":
            lines.append(f"{variable} = {value}")
        elif name != stem:
            lines.append(f"{variable} = {value}._spec" if type == Type("Tensor") else f"{variable} = specs({value})")
        elif not type.is_list:
            lines += self._tensor_lines(variable, value, is_needed, result)
        elif result is None:
            lines += self._list_lines(variable, value, is_needed)
        else:
            raise TypeError(f"{self.op.name}: a rule cannot take a list of results")
        return variable

    def save_count(self) -> None:
        """Keep the number of results, as `count`. It must be saved last."""
        self.after.append("count = len(result)")
        self.variables.append("count")

    def packing_lines(self) -> list[str]:
        positions = tuple([index - 1 for index, name in enumerate(self.variables) if name.endswith("_version")])
        return [f"if PACKING: pack_saved(node, {positions})"] if positions else []

    def restore_lines(self) -> list[str]:
        if not self.variables:
            return []
        unpack = f"{as_tuple(self.variables)} = node.saved"
        return ["if node.saved is None: raise freed_error(node)", unpack, *self._checks]

    def _find(self, name: str) -> tuple[str, Type, int | None]:
        """The variable and type of an argument or result, and for a result its position."""
        for position, argument in enumerate(self.op.schema.arguments):
            if argument.name == name:
                return f"a{position}", argument.type, None
        result = result_position(self.op, name)
        if result is None:
            raise TypeError(f"{self.op.name}: a rule takes {name!r}, which is neither an argument nor a result")
        return f"r{result}", self.op.schema.returns[result].type, result

    def _version_of(self, variable: str) -> str:
        self.holds_tensors = True
        self.variables.append(f"{variable}_version")
        return self.variables[-1]

    def _list_lines(self, variable: str, value: str, is_needed: str) -> list[str]:
        version = self._version_of(variable)
        self._checks.append(f"check_versions(node, {variable}, {version})")
        return [f"{variable} = {value} if {is_needed} else None; {version} = versions({variable})"]

    def _tensor_lines(self, variable: str, value: str, is_needed: str, result: int | None) -> list[str]:
        version, kept = self._version_of(variable), value
        checks = [
            f"if {variable}._counter.version != {version}: raise modified_error(node.name(), {variable}, {version})"
        ]
        if result is not None:  # the result itself would form a cycle with its node
            kept = f"detached({value})"
            checks.append(f"if thread.grad_enabled: {variable} = back_on_tape({variable}, node, {result})")
        elif value == "a0" and self.op.schema.is_inplace:  # it is about to be overwritten
            kept = f"{constant(self.names, self.names.get('clone') or operator('clone').call)}(a0, None)"
        self._checks += [f"if {variable} is not None:", *indent(checks)]
        return [
            f"if ({is_needed}) and {value} is not None: {variable} = {kept}; {version} = {variable}._counter.version",
            f"else: {variable} = {version} = None",
        ]
