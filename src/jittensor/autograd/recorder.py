"""For each operator, writes the function that runs it and adds its node to the tape, and that node's `apply`.

In the generated code, argument 2 is `a2`, its edge `e2` and its gradient `g2`; result 1 is `r1`.
`JITTENSOR_DEBUG=python` prints it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from jittensor.autograd import rules
from jittensor.autograd.nodes import Node, Port, next_order
from jittensor.autograd.rules import Rule, parameters_of
from jittensor.autograd.saving import Saver
from jittensor.autograd.views import check_writable, node_of, rebase
from jittensor.core.dtypes import FLOATING
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import aten, keys
from jittensor.dispatch.generated import as_tuple, constant, define, indent
from jittensor.dispatch.operators import Operator
from jittensor.schema.signature import Type, functional_name

_TENSOR = Type("Tensor")


def _attach_ports(node: Node, results: tuple[Tensor | None, ...]) -> None:
    for position, result in enumerate(results):
        if result is not None and result._spec.dtype.category >= FLOATING:
            result._node = Port(node, position, result._spec)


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


def _complete_rules(op: Operator, derivative: rules.Derivative) -> dict[tuple[str, ...], Rule]:
    """The declared rules, one that raises for each tensor that they forget, and zeros for one that is overwritten."""
    complete, arguments = dict(derivative.rules), op.schema.arguments
    covered = {*(name for names in complete for name in names), *(derivative.constants or ())}
    if unknown := covered - {argument.name for argument in arguments}:
        raise TypeError(f"{op.name}: its derivative names {sorted(unknown)}, which are not its arguments")
    if derivative.constants is not None:
        for argument in arguments:
            if argument.type.base == "Tensor" and not argument.type.element_optional and argument.name not in covered:
                complete[argument.name,] = _no_rule(op.name, argument.name)
    if op.schema.is_inplace and not any(arguments[0].name in names for names in complete):
        complete[arguments[0].name,] = _overwritten
    return complete


_SHARED_NAMES = {
    "new": object.__new__, "next_order": next_order, "node_of": node_of, "check_writable": check_writable,
    "rebase": rebase, "attach_ports": _attach_ports,
}  # fmt: skip


class _RecorderWriter:
    def __init__(self, op: Operator, replacements: dict[str, Any]) -> None:
        self.op, self.schema = op, op.schema
        self.derivative = rules.derivative_of(op)
        positions = {argument.name: position for position, argument in enumerate(self.schema.arguments)}
        # Each rule, by the positions of the arguments whose gradients it gives.
        self.rules = {
            tuple([positions[name] for name in names]): rule
            for names, rule in _complete_rules(op, self.derivative).items()
        }
        self.inputs = sorted([position for group in self.rules for position in group])
        # Whether each result has a node of its own. Otherwise only the first is differentiable.
        self.has_ports = any(parameters_of(rule)[0] == "grads" for rule in self.rules.values()) or (
            not self.derivative.rules and [result.type for result in self.schema.returns] != [_TENSOR]
        )
        self.names: dict[str, Any] = dict(_SHARED_NAMES)
        self.saver = Saver(op, self.names)
        self.names |= replacements

    def write(self) -> Callable[..., Any]:
        op, schema = self.op, self.schema
        if schema.is_inplace and schema.arguments[0].type != _TENSOR:
            message = f"{schema.name}: it is not differentiable, so call it under no_grad()"
            return define(op.name, op.parameters, ["raise RuntimeError(message)"], {"message": message})
        run = self.names.get("run") or op.below_tape
        if keys.EXPLICIT in op.backends and not schema.is_view and "run" not in self.names:
            run = _off_tape(run, not any(result.alias for result in schema.returns))
        if not self.inputs:
            return run
        self.names |= {"run": run, "Node": self.node_class(self.save_for_rules())}
        return define(op.name, op.parameters, [*self.run_lines(), *self.node_lines(), "return result"], self.names)

    def save_for_rules(self) -> dict[str, str]:
        """The variable for each of the rules' parameters. A tensor is kept only if a rule that takes it will run."""
        users: dict[str, list[int]] = {}
        for group, rule in self.rules.items():
            for name in parameters_of(rule)[1:]:
                users.setdefault(name, []).extend(group)
        variables = {name: self.saver.save(name, self.any_edge(users[name])) for name in users if name != "needs"}
        for position in self.measured_lists():
            self.saver.after.append(f"n{position} = len(e{position})")
            self.saver.variables.append(f"n{position}")
        if self.has_ports:
            self.saver.save_count()
        return variables

    def run_lines(self) -> list[str]:
        """Find the edges, and run the operator."""
        schema, run = self.schema, f"run({', '.join(self.op.parameters)})"
        lines = [f"e{position} = {self.edge_of(position)}" for position in self.inputs]
        if schema.is_inplace:
            lines.append(f"check_writable({constant(self.names, schema.name)}, a0)")
        results = ", ".join([f"r{position}" for position in range(len(schema.returns))]) or "r0"
        lines += [f"if not ({self.any_edge(self.inputs)}): return {run}", *self.saver.before]
        lines.append(f"{results} = result = {run}")
        if not self.has_ports:
            lines.append(f"if r0._spec.dtype.category < {FLOATING}: return result")
        return lines + self.saver.after

    def node_lines(self) -> list[str]:
        """Make the node, and give it to the results."""
        lines = [
            "node = new(Node); node.order = next_order(); node.hooks = None",
            f"node.edges = {self.for_inputs('e')}; node.saved = {as_tuple(self.saver.variables)}",
            *self.saver.packing_lines(),
        ]
        if self.has_ports:
            return [*lines, "node.spec = None", "attach_ports(node, result)"]
        return [*lines, "node.spec = r0._spec", "rebase(a0, node)" if self.schema.is_inplace else "r0._node = node"]

    def node_class(self, variables: dict[str, str]) -> type:
        lines = [*self.saver.restore_lines(), *self.edge_lines()]
        if self.has_ports:
            lines.append("grad = grad.in_order(count)")
        for group, rule in self.rules.items():
            lines += self.rule_lines(group, rule, variables)
        lines.append(f"return {self.for_inputs('g')}")
        apply = define(f"{self.op.name} backward", ["node", "grad", "edges"], lines, self.names)
        title = "".join([word.capitalize() for word in functional_name(self.schema.name).split("_")]) + "Backward0"
        traits = {"holds_tensors": self.saver.holds_tensors, "is_view": self.schema.is_view}
        return type(title, (Node,), {"__slots__": (), "apply": apply, **traits})

    def measured_lists(self) -> list[int]:
        """The lists whose lengths a node keeps: the edges of one list alone are simply all that are left over."""
        lists = list(filter(self.is_list, self.inputs))
        return lists if len(lists) > 1 else []

    def edge_lines(self) -> list[str]:
        if not self.measured_lists():
            return [f"{self.for_inputs('e')} = edges"]
        return [
            f"e{i}, edges = edges[:n{i}], edges[n{i}:]" if self.is_list(i) else f"e{i}, *edges = edges"
            for i in self.inputs
        ]

    def rule_lines(self, group: tuple[int, ...], rule: Rule, variables: dict[str, str]) -> list[str]:
        """Compute the gradients of a group of arguments, if any of them is wanted."""
        needs = [f"[each is not None for each in e{i}]" if self.is_list(i) else f"e{i} is not None" for i in group]
        variables = {**variables, "needs": needs[0] if len(needs) == 1 else as_tuple(needs)}
        function = constant(self.names, rule)
        if self.derivative.forward is rules.POINTWISE:
            function = f"({constant(self.names, _conjugated(rule))} if node.spec.dtype.is_complex else {function})"
        values = ", ".join(["grad", *[variables[name] for name in parameters_of(rule)[1:]]])
        return [
            *[f"g{i} = e{i}" for i in group],  # nothing but None, unless the rule runs
            f"if {self.any_edge(group)}:",
            *indent([f"{', '.join([f'g{i}' for i in group])} = {function}({values})"]),
        ]

    def is_list(self, position: int) -> bool:
        return self.schema.arguments[position].type.is_list

    def for_inputs(self, letter: str) -> str:
        """A flat tuple of the edges or the gradients."""
        return as_tuple([f"{'*' * self.is_list(position)}{letter}{position}" for position in self.inputs])

    def any_edge(self, positions: Iterable[int]) -> str:
        return " or ".join([f"any(e{i})" if self.is_list(i) else f"e{i} is not None" for i in positions])

    def edge_of(self, position: int) -> str:
        tensor = f"a{position}"
        if self.is_list(position):
            return f"[node_of(item) for item in {tensor}]"
        found = f"{tensor}._node if {tensor}._base is None else node_of({tensor})"
        return f"None if {tensor} is None else {found}" if self.schema.arguments[position].type.optional else found


def make_recorder(op: Operator, **replacements: Any) -> Callable[..., Any]:
    """A transform's tape has `replacements` for some of the names in the generated code."""
    return _RecorderWriter(op, replacements).write()


Operator.make_recorder = make_recorder
