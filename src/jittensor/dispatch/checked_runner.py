"""The runner of the checked mode, which gives each launch the bounds of its tensors with their addresses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.codegen.regions import tagged
from jittensor.dispatch.generated import constant
from jittensor.dispatch.plan import Buffer
from jittensor.dispatch.runner import RunnerWriter, variable_of
from jittensor.runtime import checked
from jittensor.runtime.launch import Launch, is_checked


class CheckedWriter(RunnerWriter):
    def tagged_value(self, argument: Any) -> str:
        """A buffer may reach all of the argument or allocation that it is a view of."""
        if not isinstance(argument, Buffer):
            return self.value(argument)
        origin = argument.origin
        if origin.is_argument:
            tagging = f"{constant(self.names, checked.tagged_tensor)}({variable_of(origin)})"
        else:
            tagging = f"{constant(self.names, tagged)}(p{origin.position}, s{origin.position}.length)"
        start = self.variables.get((tagged, origin)) or self.remember((tagged, origin), tagging)
        return f"{start} + {constant(self.names, argument.offset)}"

    def bind(self, launch: Launch) -> tuple[Callable[..., Any], list[str]]:
        name = f"{self.operator.name}: the kernel {checked.name_of(launch.kernel)}"
        function, placeholders = checked.bind(launch, name)
        return function, list(map(self.tagged_value, placeholders))

    def bind_on_device(self, launch: Launch, error: Any) -> tuple[Callable[..., Any], list[str]]:
        from jittensor.runtime.cuda.launch import bind

        if not is_checked(launch.device):
            return super().bind_on_device(launch, error)
        checked.prepare()
        function, placeholders = bind(launch._replace(checked=True), error, self.fallible_launches)
        return function, list(map(self.tagged_value, placeholders))
