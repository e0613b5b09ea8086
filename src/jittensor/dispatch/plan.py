"""A plan: what one call allocates, checks and launches, as data. It serves every call with the same metadata."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from jittensor.codegen.arguments import Address, Status, Word
from jittensor.core import devices, dtypes, storage
from jittensor.core.promotion import NUMBER_TYPES
from jittensor.core.scalars import fit_number
from jittensor.core.shapes import Shape, broadcast_strides, reshaped_strides
from jittensor.core.spec import Spec
from jittensor.runtime.launch import Epilogue, Launch


class Origin(NamedTuple):
    """An argument of the call, an item of a list argument, or one of the plan's allocations."""

    is_argument: bool
    position: int
    item: int | None = None


class Buffer(Address):
    """A tensor as a plan sees it. Passed to a launch, it is a pointer to its first element."""

    __slots__ = ("is_contiguous", "ndim", "numel", "offset", "origin", "shape", "spec", "strides")

    def __init__(self, spec: Spec, origin: Origin, offset: int = 0) -> None:
        super().__init__(spec.dtype)
        self.spec, self.origin, self.offset = spec, origin, offset
        self.shape, self.strides, self.ndim, self.numel = spec.shape, spec.strides, spec.ndim, spec.numel
        self.is_contiguous = spec.is_contiguous

    def as_strided(self, shape: Iterable[int], strides: Iterable[int], skip: int = 0) -> Buffer:
        """A view that starts `skip` elements further on."""
        return Buffer(self.spec.restrided(shape, strides), self.origin, self.offset + skip * self.dtype.itemsize)

    def view(self, shape: Shape) -> Buffer | None:
        """The same elements in another shape; None if that takes a copy."""
        strides = reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else self.as_strided(shape, strides)

    def permute(self, dims: Iterable[int]) -> Buffer:
        dims = tuple(dims)
        return self.as_strided([self.shape[dim] for dim in dims], [self.strides[dim] for dim in dims])

    def expand(self, shape: Shape) -> Buffer:
        return self.as_strided(shape, broadcast_strides(self.shape, self.strides, shape))

    def narrow(self, dim: int, start: int, length: int) -> Buffer:
        shape = list(self.shape)
        shape[dim] = length
        return self.as_strided(shape, self.strides, start * self.strides[dim])

    def as_bits(self) -> Buffer:
        """The same memory under the one dtype of its element size, for kernels that only move data."""
        bits = dtypes.BITS_OF_SIZE[self.dtype.itemsize]
        return Buffer(Spec.of(self.shape, bits, self.spec.device, self.strides), self.origin, self.offset)

    def __repr__(self) -> str:
        return f"Buffer({self.spec}, strides={self.strides})"


class Scalar(Word):
    """A `Scalar`, `float` or `Generator` argument, or a value derived from some. It may differ at every call.

    Passed to a launch, it is a number of type `dtype`: at first the widest of its kind.
    """

    __slots__ = ("function", "inputs", "origin", "plan")
    ndim = -1

    def __init__(
        self,
        plan: Plan,
        dtype: dtypes.dtype,
        origin: Origin | None = None,
        function: Callable[..., Any] | None = None,
        inputs: tuple[Scalar, ...] = (),
    ) -> None:
        super().__init__(dtype)
        self.plan, self.origin, self.function, self.inputs = plan, origin, function, inputs

    def to(self, dtype: dtypes.dtype) -> Scalar:
        """The value in the type in which kernels compute on `dtype`."""
        wanted = dtypes.compute_type(dtype)
        if self.dtype.category > wanted.category > dtypes.BOOLEAN:
            return self.fit(dtype)
        return Scalar(self.plan, wanted, self.origin, self.function, self.inputs)

    def fit(self, dtype: dtypes.dtype) -> Scalar:
        """Like `to`, but a value out of the range of `dtype` is an error."""
        return self.map(lambda value: fit_number(value, dtype), dtype=dtypes.compute_type(dtype))

    def map(self, function: Callable[..., Any], *others: Scalar, dtype: dtypes.dtype | None = None) -> Scalar:
        """`function(self, *others)`, computed in Python once at each call that uses it."""
        return Scalar(self.plan, dtype or self.dtype, None, function, (self, *others))

    def draw(self, function: Callable[[Any], Any]) -> Scalar:
        """Like `map`, for a function that gives another value each time, so that `compile` cannot keep one."""
        self.plan.draws.append(function)
        return self.map(function)

    def check(
        self, holds: Callable[..., Any], problem: str, *others: Scalar, error: type[Exception] = RuntimeError
    ) -> None:
        """At each call, raise unless `holds(self, *others)`. The values fill the `{}` in `problem`."""

        def guard(*values: Any) -> None:
            if not holds(*values):
                raise error(problem.format(*values))

        self.plan.guards.append(self.map(guard, *others))
        self.plan.guards[-1].evaluate(self.plan.arguments)

    @property
    def value(self) -> Any:
        """The value in this call. The plan then serves only that value, so `map` it to the few cases that differ."""
        value = self.evaluate(self.plan.arguments)
        self.plan.decisions.append((self, value))
        return value

    def evaluate(self, arguments: tuple[Any, ...]) -> Any:
        if self.function is not None:
            return self.function(*[each.evaluate(arguments) for each in self.inputs])
        assert self.origin is not None
        value = arguments[self.origin.position]
        return value if self.origin.item is None else value[self.origin.item]

    def __bool__(self) -> bool:
        raise TypeError("a scalar's value is not known to a plan: use `.value` or `.check`")


class Failure(Status):
    """Passed to a launch, it takes the kernel's `report`; the call then raises `error(reported value)`."""

    __slots__ = ("error",)

    def __init__(self, error: Callable[[int], Exception]) -> None:
        super().__init__()
        self.error = error


class StorageOf(NamedTuple):
    """Passed to `Plan.call`, it is the storage that holds a buffer."""

    buffer: Buffer


class Call(NamedTuple):
    function: Callable[..., None]
    arguments: tuple[Any, ...]
    device: devices.device


class Work(Protocol):
    """Work that `compile` understands well enough to merge or move. It is a NamedTuple, with its buffers inside."""

    def reads(self) -> list[Buffer]: ...
    def writes(self) -> list[Buffer]: ...
    def lower(self, plan: Plan) -> None:
        """Plan its launches."""


class Job(NamedTuple):
    """A launch that says what it reads and writes. `compile` takes any other to use all that its operator does."""

    launch: Launch
    sources: tuple[Buffer | None, ...]
    targets: tuple[Buffer | None, ...]

    def reads(self) -> list[Buffer]:
        return list(filter(None, self.sources))

    def writes(self) -> list[Buffer]:
        return list(filter(None, self.targets))

    def lower(self, plan: Plan) -> None:
        if self.launch.items:
            plan.steps.append(self.launch)


class Deferred(NamedTuple):
    work: Work
    device: devices.device


class Plan:
    def __init__(self, arguments: tuple[Any, ...], weights: frozenset[Origin] | None = None) -> None:
        """`compile` names the arguments that seldom change, and then `Work` is left as it is, for it to merge."""
        self.defers, self.weights = weights is not None, weights or frozenset()
        self.arguments = arguments  # of the call being planned; dropped afterwards
        self.device = devices.CPU
        self.allocations: list[Spec] = []
        self.guards: list[Scalar] = []
        self.draws: list[Callable[[Any], Any]] = []
        self.decisions: list[tuple[Scalar, Any]] = []
        self.steps: list[Launch | Call | Deferred] = []
        self.inputs: list[Buffer] = []
        self.written: list[Buffer] = []
        # Arguments that are written although the signature does not say so. As in PyTorch, no version is counted.
        self.written_unannounced: list[Buffer] = []
        self.results: tuple[Any, ...] = ()
        self.prepared: set[int] = set()  # the allocations that only some `Work` writes to

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @contextlib.contextmanager
    def on(self, device: devices.device) -> Iterator[None]:
        """Allocate and launch on another device for a while."""
        previous, self.device = self.device, device
        try:
            yield
        finally:
            self.device = previous

    def allocate(self, spec: Spec) -> Buffer:
        self.allocations.append(spec)
        return Buffer(spec, Origin(False, len(self.allocations) - 1))

    def empty(self, shape: Iterable[int], dtype: dtypes.dtype) -> Buffer:
        """An uninitialised, contiguous temporary."""
        return self.allocate(Spec.of(shape, dtype, self.device))

    def constant(self, value: complex) -> Scalar:
        return Scalar(self, NUMBER_TYPES[value.__class__], function=lambda: value)

    def launch(self, kernel: Callable[..., Any], items: int, cost: float, *arguments: Any) -> None:
        """Run `kernel(start, stop, *arguments)` over `range(items)`. An item takes about `cost` nanoseconds."""
        if items:
            self.steps.append(Launch(kernel, items, cost, arguments, device=self.device))

    def launch_with_epilogue(
        self, result: Buffer, kernel: Callable[..., Any], items: int, cost: float, *arguments: Any
    ) -> None:
        """Like `launch`, for a kernel that takes one more argument: see kernels/pointwise/epilogues.py."""
        if items:
            self.steps.append(Launch(kernel, items, cost, (*arguments, Epilogue.absent(result)), finishes=result))

    def for_each(self, kernel: Callable[..., Any], items: int, cost: float, *arguments: Any) -> None:
        """Run `kernel(index, *arguments)` for each index in `range(items)`: the form that every device can run."""
        if items:
            self.steps.append(Launch(kernel, items, cost, arguments, per_item=True, device=self.device))

    def launch_blocks(self, kernel: Callable[..., Any], blocks: int, threads: int, *arguments: Any) -> None:
        """Run `kernel(*arguments)` in each thread of a CUDA grid. A `Scratch` is a block's shared memory."""
        if blocks:
            self.steps.append(Launch(kernel, blocks, 0.0, arguments, threads=threads, device=self.device))

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call Python, such as a library's wrapper. Buffers arrive as addresses, and scalars as their values."""
        self.steps.append(Call(function, arguments, self.device))

    def add(self, work: Work) -> None:
        if self.defers:
            self.steps.append(Deferred(work, self.device))
        else:
            work.lower(self)

    def is_weight(self, buffer: Buffer) -> bool:
        """Whether what is prepared from this buffer will be kept for many calls."""
        return buffer.origin in self.weights

    def prepare(self, work: Work) -> None:
        """Add work, such as packing a weight, whose results the later launches only read. `compile` may keep them."""
        self.prepared.update([each.origin.position for each in work.writes() if not each.origin.is_argument])
        self.add(work)

    def transfer(self, target: Buffer, source: Buffer, non_blocking: bool = False) -> Buffer:
        """Copy the bytes of a dense buffer to one with the same layout, on any device."""
        size = source.numel * source.dtype.itemsize
        self.call(storage.transfer, StorageOf(target), target, StorageOf(source), source, size, non_blocking)
        return target

    def fetch(self, source: Buffer, non_blocking: bool = False) -> Buffer:
        """`source` if it is on the plan's device, else a copy that is."""
        if source.spec.device is self.device:
            return source
        if not source.spec.is_dense:
            with self.on(source.spec.device):
                source = self.copy(self.allocate(source.spec.like()), source)
        return self.transfer(self.allocate(source.spec.like(device=self.device)), source, non_blocking)

    def failure(self, error: Callable[[int], Exception]) -> Failure:
        return Failure(error)

    def run(self, name: str, *arguments: Any, out: Any = None, **keywords: Any) -> Any:
        """Add the work of another operator, such as `sum.dim_IntList`, and return its buffers.

        `out` takes the place of the buffers that it would allocate. Unless the operator is pointwise, their strides
        must be those that it would choose.
        """
        from jittensor.dispatch.planning import add_operator

        return add_operator(self, name, arguments, keywords, out)

    def copy(self, target: Buffer, source: Buffer) -> Buffer:
        """Broadcast, convert and copy."""
        return self.run("copy_", target, source)

    def fill(self, target: Buffer, value: Scalar | complex) -> Buffer:
        return self.run("fill_.Scalar", target, value)

    def contiguous(self, source: Buffer, dtype: dtypes.dtype | None = None) -> Buffer:
        """`source` if it is contiguous and of that dtype, else such a copy."""
        if source.is_contiguous and dtype in (None, source.dtype):
            return source
        return self.copy(self.empty(source.shape, dtype or source.dtype), source)

    def converted(self, source: Buffer, dtype: dtypes.dtype) -> Buffer:
        """`source` if it is of that dtype, else a copy that is."""
        return source if source.dtype is dtype else self.copy(self.allocate(source.spec.like(dtype)), source)

    def reshape(self, source: Buffer, shape: Shape) -> Buffer:
        """A view if there is one, else a copy."""
        return source.view(shape) or self.contiguous(source).as_strided(shape, source.spec.new(shape).strides)
