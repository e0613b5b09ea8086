"""One overload of an operator: its kernels, and the function that takes a call through modes and tape to them."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

from jittensor.core.devices import strided
from jittensor.core.interrupts import uninterrupted
from jittensor.core.spec import COMPOSED
from jittensor.core.state import thread
from jittensor.dispatch import catalog, forms, keys, layouts, modes, table
from jittensor.dispatch.catalog import Entry, declaration_error
from jittensor.dispatch.errors import USER_ERRORS, name_operator
from jittensor.dispatch.generated import as_tuple, constant, define, indent
from jittensor.dispatch.plan_cache import PlanCache, key_expression
from jittensor.schema.signature import FunctionSchema, Type

Kernel = Callable[..., Any]
_import = uninterrupted(importlib.import_module)


class Operator:
    # Set by `autograd`, which lies above: makes the function that runs an operator and puts it on the tape.
    make_recorder: ClassVar[Callable[[Operator], Kernel]]

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.name = entry.full_name
        self.schema = FunctionSchema.parse(entry.signature)
        self.parameters = [f"a{position}" for position in range(len(self.schema.arguments))]
        numbered = list(enumerate(self.schema.arguments))
        self.tensor_positions = [position for position, each in numbered if each.type.base == "Tensor"]
        self.written_positions = [position for position in self.tensor_positions if numbered[position][1].is_write]
        self.plans = PlanCache(self)
        self.layout_kernels: dict[str, Kernel] = {}

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    @cached_property
    def source(self) -> Operator | None:
        """The form that computes this one, if it declares no kernel."""
        return None if self.entry.dispatch else forms.source_of(self)

    @cached_property
    def alias_of(self) -> Operator | None:
        """The operator that this is another name for, if its kernel is given as `aten.NAME.OVERLOAD`."""
        namespace, _, name = self.entry.dispatch.get(keys.IMPLICIT, "").partition(".")
        if namespace != "aten":
            return None
        target = table.operator(name)
        if len(target.schema.arguments) != len(self.schema.arguments):
            raise declaration_error(self.entry, f"it takes other arguments than {name}")
        return target

    @cached_property
    def _kernels(self) -> dict[str, str | Kernel]:
        return dict(self.entry.dispatch) if self.source is None else {**forms.kernels_of(self, self.source)}

    @property
    def backends(self) -> tuple[str, ...]:
        """The keys that have a kernel."""
        return tuple(self._kernels)

    @property
    def is_implicit(self) -> bool:
        return keys.IMPLICIT in self._kernels

    def kernel(self, key: str) -> Kernel:
        found = self._kernels.get(key)
        if found is None:
            raise NotImplementedError(f"{self.name} has no kernel for {key}, only for {', '.join(self.backends)}")
        if isinstance(found, str):
            found = (
                self.alias_of.call
                if self.alias_of and key == keys.IMPLICIT
                else self.import_kernel(self.entry.family, found)
            )
            # Kernels made by a family's helper carry their meta function with them.
            self._kernels[key] = found = getattr(found, "meta", found) if key == keys.META else found
        return found

    def import_kernel(self, family: str, path: str) -> Kernel:
        """After `module.function NAME`, the function makes the kernel from this operator and that name."""
        path, *names = path.split()
        module_name, _, function = path.rpartition(".")
        module_name = f"jittensor.kernels.{family}.{module_name}"
        try:
            module = _import(module_name)
        except ModuleNotFoundError as error:
            if not module_name.startswith(error.name or "?"):
                raise
            module = None
        if not hasattr(module, function):
            raise declaration_error(self.entry, f"the kernel {path} does not exist")
        return getattr(module, function)(self, *names) if names else getattr(module, function)

    @cached_property
    def call(self) -> Kernel:
        """Takes every argument by position, already in the form that `conversions` gives."""
        arguments = ", ".join(self.parameters)
        lines = [f"if ENTERED and thread.modes: return enter_mode(operator, {as_tuple(self.parameters)})"]
        lines += self._layout_lines()
        pairs = zip(self.schema.arguments, self.parameters, strict=True)
        tests = [_on_tape(argument.type, name) for argument, name in pairs if argument.type.base == "Tensor"]
        if tests and not self.is_implicit:
            lines.append(f"if ({' or '.join(tests)}) and thread.grad_enabled: return operator.record({arguments})")
        return self._define(lines)

    @cached_property
    def below_tape(self) -> Kernel:
        """Like `call`, past the modes and the tape."""
        return self._define(self._layout_lines() if self.is_implicit else [])

    def _layout_lines(self) -> list[str]:
        test = layouts.test_for_layouts(self)
        return [f"if {test}: return by_layout(operator, {as_tuple(self.parameters)})"] if test else []

    @cached_property
    def record(self) -> Kernel:
        return Operator.make_recorder(self)

    def _define(self, lines: list[str]) -> Kernel:
        names = {"ENTERED": modes.ENTERED, "enter_mode": modes.enter_mode, "thread": thread, "operator": self}
        arguments, packed = ", ".join(self.parameters), as_tuple(self.parameters)
        names |= {"COMPOSED": COMPOSED, "strided": strided, "by_layout": layouts.call}
        if (for_dense := self._keys_for_dense()) in ([keys.IMPLICIT], [keys.EXPLICIT]):
            names |= {"kernel": self.kernel(for_dense[0]), "ERRORS": USER_ERRORS, "name_operator": name_operator}
            handler = indent([f"name_operator(error, operator.schema, {packed})", "raise"])
            lines += [f"try: result = kernel({arguments})", "except ERRORS as error:", *handler]
            # As with errors, the call that the user made replaces those inside it.
            for position in self.written_positions:
                if self.schema.arguments[position].type == Type("Tensor"):
                    lines.append(f"a{position}._counter.writer = {constant(names, self.schema.name)}")
            lines.append("return result")
        else:
            names |= {"runners": self.plans.runners, "add": self.plans.add}
            lines += [f"key = {key_expression(self)}", f"return (runners.get(key) or add(key, {packed}))({arguments})"]
        return define(self.name, self.parameters, lines, names)

    def _keys_for_dense(self) -> list[str]:
        return [key for key in self.backends if key in (*keys.DENSE, keys.IMPLICIT, keys.EXPLICIT)]

    def check(self) -> None:
        """Raise, with the file and line, if a kernel that the declaration names or needs is missing."""
        for key in self.backends:
            self.kernel(key)
        for family, path in catalog.backend_kernels().get(self.name, {}).values():
            self.import_kernel(family, path)
        if keys.META not in self.backends and any(key in keys.DENSE for key in self.backends):
            raise declaration_error(self.entry, "a kernel that makes a plan needs a Meta kernel")
        if self.is_implicit and len(self._keys_for_dense()) > 1:
            raise declaration_error(self.entry, f"{keys.IMPLICIT} must be the only key for dense tensors")


def _on_tape(type: Type, name: str) -> str:
    if type.element is not None:
        test = f"any([{_on_tape(type.element, 'item')} for item in {name}])"
    else:
        test = f"{name}._node is not None or {name}._base is not None and {name}._base._node is not None"
    return f"{name} is not None and ({test})" if type.optional else test
