"""Turns a plan into a Python function of the operator's arguments, with no loop and no look-up left in it."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any

from jittensor.core import devices
from jittensor.core.memory import bin_for
from jittensor.core.storage import EVER_SHARED, HostStorage, UntypedStorage, unshare
from jittensor.core.tensor import Tensor
from jittensor.dispatch.errors import USER_ERRORS, deferred, name_operator
from jittensor.dispatch.generated import as_tuple, constant, define, indent
from jittensor.dispatch.overlap import separated
from jittensor.dispatch.plan import Buffer, Call, Failure, Origin, Plan, Scalar, StorageOf
from jittensor.dispatch.planning import leaves
from jittensor.runtime.launch import Launch, bind, is_checked

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_SHARED_NAMES = {
    "new": object.__new__, "Tensor": Tensor, "Storage": UntypedStorage, "separated": separated,
    "USER_ERRORS": USER_ERRORS, "name_operator": name_operator, "HostStorage": HostStorage, "bound": MethodType,
    "EVER_SHARED": EVER_SHARED, "unshare": unshare,
}  # fmt: skip


def make_runner(operator: Operator, plan: Plan) -> Callable[..., Any]:
    if is_checked():
        from jittensor.dispatch.checked_runner import CheckedWriter

        return CheckedWriter(operator, plan).write()
    return RunnerWriter(operator, plan).write()


def variable_of(origin: Origin) -> str:
    return f"a{origin.position}" + ("" if origin.item is None else f"[{origin.item}]")


class RunnerWriter:
    def __init__(self, operator: Operator, plan: Plan) -> None:
        self.operator, self.plan = operator, plan
        self.names: dict[str, Any] = {**_SHARED_NAMES, "schema": operator.schema}
        self.lines: list[str] = []
        self.variables: dict[object, str] = {}
        self.entered: devices.device | None = None
        self.fallible_launches = 0

    def write(self) -> Callable[..., Any]:
        for guard in self.plan.guards:
            self.scalar(guard)
        self.separate_overlaps()
        if changed := self.plan.written + self.plan.written_unannounced:
            self.lines += [
                "if EVER_SHARED:",
                *[f"    unshare({variable_of(each.origin)}._storage)" for each in changed],
            ]
        for position in range(len(self.plan.allocations)):
            self.allocate(position)
        # Counted first, since a launch that fails may have written part of its result.
        for buffer in self.plan.written:
            counter, writer = f"{variable_of(buffer.origin)}._counter", constant(self.names, self.operator.schema.name)
            self.lines.append(f"counter = {counter}; counter.version += 1; counter.writer = {writer}")
        for step in self.plan.steps:
            if isinstance(step, Call):
                self.call(step)
            else:
                assert isinstance(step, Launch)
                self.launch(step)
        results = [self.result(result) for result in self.plan.results]
        self.lines.append("return " + (as_tuple(results) if len(results) > 1 else "".join(results)))
        parameters = self.operator.parameters
        handler = [f"name_operator(error, schema, {as_tuple(parameters)})", "raise"]
        body = ["try:", *indent(self.lines), "except USER_ERRORS as error:", *indent(handler)]
        return define(self.operator.name, parameters, body, self.names)

    def remember(self, key: object, expression: str) -> str:
        self.variables[key] = name = f"v{len(self.variables)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def scalar(self, scalar: Scalar) -> str:
        if scalar.origin is not None:
            return variable_of(scalar.origin)
        if not scalar.inputs:
            # Under one name, so that what is derived from it is computed once.
            return self.variables.setdefault(scalar.function, constant(self.names, scalar.evaluate(())))
        inputs = ", ".join(map(self.scalar, scalar.inputs))
        key = (scalar.function, inputs)
        return self.variables.get(key) or self.remember(key, f"{constant(self.names, scalar.function)}({inputs})")

    def address(self, buffer: Buffer) -> str:
        origin = buffer.origin
        if origin.is_argument:
            tensor = variable_of(origin)
            start = self.variables.get(origin) or self.remember(origin, f"{tensor}._storage.address + {tensor}._offset")
        else:
            start = f"p{origin.position}"
        return f"{start} + {constant(self.names, buffer.offset)}" if buffer.offset else start

    def separate_overlaps(self) -> None:
        is_pointwise = "pointwise" in self.operator.entry.tags
        for target in self.plan.written:
            for source in self.plan.inputs:
                # Lists that are written go item by item with the lists that are read.
                if target.origin.item is not None and source.origin.item not in (None, target.origin.item):
                    continue
                written, read, whole = (
                    variable_of(target.origin),
                    variable_of(source.origin),
                    f"a{source.origin.position}",
                )
                self.lines.append(f"if {read}._storage is {written}._storage:")
                if source.origin.item is not None:
                    self.lines.append(f"    {whole} = list({whole})")
                self.lines.append(f"    {read} = separated({written}, {read}, {is_pointwise})")

    def allocate(self, position: int) -> None:
        spec = self.plan.allocations[position]
        length = spec.extent * spec.dtype.itemsize
        address, storage = f"p{position}", f"s{position}"
        if spec.device in (devices.CPU, devices.META):
            free = bin_for(spec.device, length)
            bin = constant(self.names, free)
            self.lines += [
                f"try: {address} = {bin}.pop()",
                f"except IndexError: {address} = None",
                f"if {address} is None: {address} = {bin}.grow()",
                f"{storage} = new(HostStorage)",
                f"{storage}.__del__ = bound({constant(self.names, free.append)}, {address})",
            ]
        else:
            from jittensor.runtime.cuda.memory import block_size, cache_of

            self.enter(spec.device)
            cache, size = constant(self.names, cache_of(spec.device)), constant(self.names, block_size(length))
            bin = "bin"
            self.lines.append(f"bin = {cache}[context.stream][{size}]; {address} = bin.take()")
            self.lines.append(f"{storage} = new(Storage)")
        self.lines += [
            f"{storage}.address = {address}; {storage}.bin = {bin}; {storage}.version = 0",
            f"{storage}.length = {constant(self.names, length)}",
        ]

    def value(self, argument: Any) -> str:
        if isinstance(argument, StorageOf):
            origin = argument.buffer.origin
            return f"{variable_of(origin)}._storage" if origin.is_argument else f"s{origin.position}"
        if isinstance(argument, Buffer):
            return self.address(argument)
        return self.scalar(argument) if isinstance(argument, Scalar) else constant(self.names, argument)

    def call(self, step: Call) -> None:
        self.lines.append(f"{constant(self.names, step.function)}({', '.join(map(self.value, step.arguments))})")
        self.entered = None

    def launch(self, launch: Launch) -> None:
        failure = next((each for each in leaves(launch.arguments) if isinstance(each, Failure)), None)
        if launch.device is not devices.CPU:
            self.queue(launch, failure)
            return
        function, values = self.bind(launch)
        call = f"{constant(self.names, function)}({', '.join(values)})"
        if failure is None:
            self.lines.append(call)
        else:
            self.lines.append(f"if (status := {call}) is not None: raise {constant(self.names, failure.error)}(status)")

    def bind(self, launch: Launch) -> tuple[Callable[..., Any], list[str]]:
        """The launch as a function, and the text of its arguments."""
        function, placeholders = bind(launch)
        return function, list(map(self.value, placeholders))

    def bind_on_device(self, launch: Launch, error: Any) -> tuple[Callable[..., Any], list[str]]:
        from jittensor.runtime.cuda.launch import bind

        function, placeholders = bind(launch, error, self.fallible_launches)
        return function, list(map(self.value, placeholders))

    def enter(self, device: devices.device) -> None:
        from jittensor.runtime.cuda import session

        if self.entered is not device:
            self.entered = device
            self.lines.append(f"context = {constant(self.names, session.enter)}({constant(self.names, device)})")

    def queue(self, launch: Launch, failure: Failure | None) -> None:
        """A launch on a CUDA device."""
        self.enter(launch.device)
        error = None if failure is None else deferred(failure.error, self.operator.schema)
        function, values = self.bind_on_device(launch, error)
        self.fallible_launches += failure is not None
        self.lines.append(f"{constant(self.names, function)}({', '.join(['context', *values])})")

    def result(self, result: Any) -> str:
        if not isinstance(result, Buffer):
            return "None" if result is None else as_tuple([self.result(item) for item in result])
        if result.origin.is_argument:
            return variable_of(result.origin)
        tensor = f"r{result.origin.position}"
        self.lines += [
            f"{tensor} = new(Tensor)",
            f"{tensor}._spec = {constant(self.names, result.spec)}",
            f"{tensor}._storage = {tensor}._counter = s{result.origin.position}",
            f"{tensor}._offset = 0; {tensor}._node = {tensor}._base = None",
        ]
        return tensor
