"""For each operator, writes the function that runs it and adds its node to the tape, and that node's `apply`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.autograd import rules
from jittensor.autograd.nodes import Node, Port, freed_error, modified_error, next_order
from jittensor.autograd.rules import Rule, parameters_of, result_position
from jittensor.autograd.views import check_writable, node_of, rebase
from jittensor.core.dtypes import FLOATING
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, keys, operator
from jittensor.dispatch.generated import as_tuple, constant, define, indent
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves
from jittensor.schema.signature import Type, functional_name

_TENSOR = Type("Tensor")


def _versions(value: Any) -> list[int]:
    return [tensor._counter.version for tensor in leaves(value)]


def _check_versions(node: Node, value: Any, versions: list[int]) -> None:
    for tensor, version in zip(leaves(value), versions, strict=False):
        if tensor._counter.version != version:
            raise modified_error(node.name(), tensor, version)


def _specs(value: Any) -> Any:
    return tuple(map(_specs, value)) if isinstance(value, list | tuple) else None if value is None else value._spec


def _attach_ports(node: Node, results: tuple[Tensor | None, ...]) -> None:
    for position, result in enumerate(results):
        if result is not None and result._spec.dtype.category >= FLOATING:
            result._node = Port(node, position, result._spec)


def _back_on_tape(saved: Tensor, node: Node, position: int) -> Tensor:
    """A saved result as a value of its node again, for a backward pass that is itself recorded."""
    result = detached(saved)
    if result._spec.dtype.category >= FLOATING and (node.spec is None or position == 0):
        result._node = Port(node, position, result._spec) if node.spec is None else node
    return result


def _conjugated(rule: Rule) -> Rule:
    def apply(gradient: Tensor, *saved: Any) -> Any:
        return rule(gradient.conj(), *saved).conj()

    return apply


def _off_tape(kernel: Callable[..., Any], returns_fresh: bool) -> Callable[..., Any]:
    """An explicit composite, whose inner operators must not be recorded."""

    def run(*arguments: Any) -> Any:
        thread.grad_enabled = False
        try:
            result = kernel(*arguments)
        finally:
            thread.grad_enabled = True
        return _fresh(result) if returns_fresh else result

    return run


def _fresh(result: Any) -> Any:
    """Without a base, since a result that views a temporary has a history that the temporary lacks."""
    if isinstance(result, list | tuple):
        return tuple(map(_fresh, result))
    return detached(result) if isinstance(result, Tensor) else result


def _overwritten(gradient: Tensor) -> Tensor:
    return aten.zeros_like(gradient)


def _no_rule(name: str, argument: str) -> Rule:
    def rule(gradient: Any) -> None:
        raise NotImplementedError(f"{name}: the derivative for its argument {argument!r} is not implemented")

    return rule


_SHARED_NAMES = {
    "new": object.__new__, "next_order": next_order, "node_of": node_of, "check_writable": check_writable,
    "rebase": rebase, "detached": detached, "thread": thread, "freed_error": freed_error,
    "modified_error": modified_error, "versions": _versions, "check_versions": _check_versions, "specs": _specs,
    "attach_ports": _attach_ports, "back_on_tape": _back_on_tape,
}  # fmt: skip


class _RecorderWriter:
    """In the generated code, argument 2 is `a2`, its edge `e2` and its gradient `g2`; result 1 is `r1`."""

    def __init__(self, op: Operator) -> None:
        self.op, self.schema = op, op.schema
        self.derivative = rules.derivative_of(op)
        self.positions = {argument.name: position for position, argument in enumerate(self.schema.arguments)}
        self.rules = dict(self.derivative.rules)
        covered = {*(name for names in self.rules for name in names), *(self.derivative.constants or ())}
        if unknown := covered - self.positions.keys():
            raise TypeError(f"{op.name}: its derivative names {sorted(unknown)}, which are not its arguments")
        for argument in self.schema.arguments if self.derivative.constants is not None else ():
            if argument.type.base == "Tensor" and not argument.type.element_optional and argument.name not in covered:
                self.rules[argument.name,] = _no_rule(op.name, argument.name)
        written = self.schema.arguments[0].name if self.schema.is_inplace else None
        if written is not None and not any(written in names for names in self.rules):
            self.rules[written,] = _overwritten
        self.inputs = sorted([self.positions[name] for names in self.rules for name in names])
        self.has_ports = any(parameters_of(rule)[0] == "grads" for rule in self.rules.values()) or (
            not self.derivative.rules and [result.type for result in self.schema.returns] != [_TENSOR]
        )
        self.names: dict[str, Any] = dict(_SHARED_NAMES)
        # What the node keeps: variable, and the lines that compute it before and after the operator and restore it.
        self.saved: list[str] = []
        self.before: list[str] = []
        self.after: list[str] = []
        self.restore: list[str] = []
        self.holds_tensors = False

    def write(self) -> Callable[..., Any]:
        op, schema = self.op, self.schema
        self.names["run"] = op.below_tape
        if keys.EXPLICIT in op.backends and not schema.is_view:
            self.names["run"] = _off_tape(op.below_tape, not any(result.alias for result in schema.returns))
        run = f"run({', '.join(op.parameters)})"
        if schema.is_inplace and schema.arguments[0].type != _TENSOR:
            message = f"{schema.name}: it is not differentiable, so call it under no_grad()"
            return define(op.name, op.parameters, ["raise RuntimeError(message)"], {"message": message})
        if not self.inputs:
            return self.names["run"]

        apply = self.write_apply()
        title = "".join([word.capitalize() for word in functional_name(schema.name).split("_")]) + "Backward0"
        members = {"__slots__": (), "apply": apply, "holds_tensors": self.holds_tensors}
        self.names["Node"] = type(title, (Node,), members)
        lines = [self.find_edge(position) for position in self.inputs]
        if schema.is_inplace:
            lines.append(f"check_writable({constant(self.names, schema.name)}, a0)")
        lines.append(f"if not ({self.any_edge(self.inputs)}): return {run}")
        lines += [*self.before, f"result = {run}"]
        is_tuple = len(schema.returns) > 1
        lines.append(
            as_tuple([f"r{i}" for i in range(len(schema.returns))]) + " = result" if is_tuple else "r0 = result"
        )
        if not self.has_ports:
            lines.append(f"if r0._spec.dtype.category < {FLOATING}: return result")
        lines += [
            *self.after,
            "node = new(Node); node.order = next_order(); node.hooks = None",
            f"node.edges = {self.edge_tuple()}; node.saved = {as_tuple(self.saved)}",
            "node.spec = None" if self.has_ports else "node.spec = r0._spec",
            "attach_ports(node, result)"
            if self.has_ports
            else "rebase(a0, node)"
            if schema.is_inplace
            else "r0._node = node",
            "return result",
        ]
        return define(op.name, op.parameters, lines, self.names)

    def is_list(self, position: int) -> bool:
        return self.schema.arguments[position].type.is_list

    def edge_tuple(self, letter: str = "e") -> str:
        return as_tuple([f"{'*' * self.is_list(position)}{letter}{position}" for position in self.inputs])

    def any_edge(self, positions: list[int]) -> str:
        return " or ".join([f"any(e{i})" if self.is_list(i) else f"e{i} is not None" for i in positions])

    def find_edge(self, i: int) -> str:
        if self.is_list(i):
            return f"e{i} = [node_of(item) for item in a{i}]"
        found = f"a{i}._node if a{i}._base is None else node_of(a{i})"
        return (
            f"e{i} = None if a{i} is None else {found}" if self.schema.arguments[i].type.optional else f"e{i} = {found}"
        )

    def write_apply(self) -> Callable[..., Any]:
        users: dict[str, list[int]] = {}
        for arguments, rule in self.rules.items():
            for name in parameters_of(rule)[1:]:
                users.setdefault(name, []).extend([self.positions[argument] for argument in arguments])
        variables = {name: self.save(name, self.any_edge(users[name])) for name in users if name != "needs"}
        lines = [f"{self.edge_tuple()} = edges"]
        if self.has_ports:
            self.after.append("count = len(result)")
            self.saved.append("count")
        if self.saved:
            lines += ["if node.saved is None: raise freed_error(node)", f"{as_tuple(self.saved)} = node.saved"]
        lines += self.restore
        if self.has_ports:
            lines.append("grad = grad.in_order(count)")
        for arguments, rule in self.rules.items():
            positions = [self.positions[argument] for argument in arguments]
            needs = [
                f"[each is not None for each in e{i}]" if self.is_list(i) else f"e{i} is not None" for i in positions
            ]
            variables["needs"] = needs[0] if len(needs) == 1 else as_tuple(needs)
            function = constant(self.names, rule)
            if self.derivative.forward is rules.POINTWISE:
                function = f"({constant(self.names, _conjugated(rule))} if node.spec.dtype.is_complex else {function})"
            values = ", ".join(["grad", *[variables[name] for name in parameters_of(rule)[1:]]])
            lines += [f"g{i} = e{i}" for i in positions]  # nothing but None, unless the rule runs
            lines += [
                f"if {self.any_edge(positions)}:",
                *indent([f"{', '.join([f'g{i}' for i in positions])} = {function}({values})"]),
            ]
        lines.append(f"return {self.edge_tuple('g')}")
        return define(f"{self.op.name} backward", ["node", "grad", "edges"], lines, self.names)

    def save(self, name: str, is_needed: str) -> str:
        """Keep what a rule's parameter names, and return its variable."""
        variable, stem = f"s{len(self.saved)}", name.removesuffix("_spec")
        position = self.positions.get(stem)
        result = result_position(self.op, stem)
        if position is None and result is None:
            raise TypeError(f"{self.op.name}: a rule takes {name!r}, which is neither an argument nor a result")
        declared = self.schema.returns[result or 0] if position is None else self.schema.arguments[position]
        value, lines = (f"r{result}", self.after) if position is None else (f"a{position}", self.before)
        self.saved.append(variable)
        if declared.type.base != "Tensor":
            lines.append(f"{variable} = {value}")
        elif name != stem:
            lines.append(f"{variable} = {value}._spec" if declared.type == _TENSOR else f"{variable} = specs({value})")
        else:
            self.save_tensor(variable, value, declared.type, is_needed, result if position is None else None)
        return variable

    def save_tensor(self, variable: str, value: str, type: Type, is_needed: str, result: int | None) -> None:
        version, lines = f"{variable}_version", self.before if result is None else self.after
        self.saved.append(version)
        self.holds_tensors = True
        if type.is_list:
            if result is not None:
                raise TypeError(f"{self.op.name}: a rule cannot take a list of results")
            lines.append(f"{variable} = {value} if {is_needed} else None; {version} = versions({variable})")
            self.restore.append(f"check_versions(node, {variable}, {version})")
            return
        is_needed = f"({is_needed}) and {value} is not None"
        if result is not None:  # the result itself would form a cycle with its node
            value = f"detached({value})"
        elif value == "a0" and self.schema.is_inplace:
            value = f"{constant(self.names, operator('clone').call)}(a0, None)"
        lines += [
            f"if {is_needed}: {variable} = {value}; {version} = {variable}._counter.version",
            f"else: {variable} = {version} = None",
        ]
        checks = [
            f"if {variable}._counter.version != {version}: raise modified_error(node.name(), {variable}, {version})"
        ]
        if result is not None:
            checks.append(f"if thread.grad_enabled: {variable} = back_on_tape({variable}, node, {result})")
        self.restore += [f"if {variable} is not None:", *indent(checks)]


def make_recorder(op: Operator) -> Callable[..., Any]:
    return _RecorderWriter(op).write()


Operator.make_recorder = make_recorder
