"""Runs a thread's calls as usual, and notes each one that has a plan.

A replay is right only if nothing else touched a tensor's memory. Whatever does must read a storage's address, so
while any thread is traced that attribute is a property, and a read from outside a plan ends the trace.
"""

from __future__ import annotations

import array
import contextlib
import copy
import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from jittensor.api.numpy_exchange import is_array
from jittensor.compiler._errors import users_line
from jittensor.compiler._recording import Callback, OperatorCall, Recording, buffer_in
from jittensor.core import devices
from jittensor.core.interrupts import started_surely
from jittensor.core.state import thread
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor, detached
from jittensor.dispatch import operator as operator_named
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.overlap import separated
from jittensor.dispatch.plan import Buffer
from jittensor.dispatch.plan_cache import divert_calls
from jittensor.dispatch.planning import leaves, map_leaves
from jittensor.dispatch.tracing import TRACERS

MAX_CALLS = 100_000

_ADDRESS = vars(UntypedStorage)["address"]
_FINALISER = UntypedStorage.__del__.__code__
_RECORDERS: dict[int, Recorder] = {}
_lock = threading.RLock()


def _get_address(storage: UntypedStorage) -> int:
    if (recorder := TRACERS.get(threading.get_ident())) and sys._getframe(1).f_code is not _FINALISER:
        recorder.touched(storage)  # type: ignore[attr-defined]
    return _ADDRESS.__get__(storage)


def _set_address(storage: UntypedStorage, address: int) -> None:
    try:
        _ADDRESS.__get__(storage)
    except AttributeError:
        for ident, recorder in list(_RECORDERS.items()):
            recorder.born(storage, ident == threading.get_ident())
    _ADDRESS.__set__(storage, address)


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    TRACERS.clear()
    _RECORDERS.clear()
    UntypedStorage.address = _ADDRESS  # type: ignore[misc]


os.register_at_fork(after_in_child=_forget_other_threads)


def is_recording() -> bool:
    """Even while the recorder is paused, or has given up."""
    return bool(_RECORDERS) and threading.get_ident() in _RECORDERS


def unwatched(function: Callable[[], Any]) -> Any:
    """Call it out of the sight of this thread's trace, to which the tensors that it returns are constants."""
    recorder = TRACERS.get(threading.get_ident())
    if not isinstance(recorder, Recorder):
        return function()
    with recorder.paused(claims_storages=False):
        result = function()
    recorder.keep(result)
    return result


def current_streams() -> Any:
    session = sys.modules.get("jittensor.runtime.cuda.session")
    contexts = session.thread.contexts.items() if session else ()
    return {device: each.stream for device, each in contexts if each.stream.handle}


def _write_results(
    kernel: Callable[..., Any],
    operator: Operator,
    arguments: tuple[Any, ...],
    count: int,
    _: Any,
    tensors: list[Tensor],
) -> None:
    """Call an opaque operator on the first `count` tensors, and copy its results to the others."""
    operands, targets = iter(tensors[:count]), tensors[count:]
    arguments = _replaced(operator, arguments, lambda _: next(operands))
    results = [each for each in leaves(kernel(*arguments)) if isinstance(each, Tensor)]
    if [(each.shape, each.dtype) for each in results] != [(each.shape, each.dtype) for each in targets]:
        raise RuntimeError(f"compile: {operator.name} gave results of other shapes or dtypes than when it was traced")
    for target, result in zip(targets, results, strict=True):
        target.copy_(result)


def _replaced(operator: Operator, arguments: tuple[Any, ...], replace: Callable[[Any], Any]) -> tuple[Any, ...]:
    values = list(arguments)
    for position in operator.tensor_positions:
        values[position] = map_leaves(replace, values[position])
    return tuple(values)


def _operands(arguments: tuple[Any, ...], positions: list[int]) -> list[Tensor]:
    return leaves([arguments[position] for position in positions])


class Recorder:
    """Use one in a `with` block. After `give_up` it notes nothing more, and the calls still run."""

    def __init__(self) -> None:
        self.recording = Recording()
        self.reason: str | None = None
        # The storages from before the trace, by block. Others are not held, since the tape counts their references.
        self.older: dict[int, UntypedStorage] = {}
        # Makes the `Callback` for a function that `called_at_replay` marks.
        self.callback_for: Callable[..., Callback] | None = None
        self.after_callback: Callable[[str], None] = lambda name: None
        self.called_back: list[Any] = []
        self.keep: Callable[[Any], None] = lambda value: None
        self._blocks: dict[int, int] = {}
        self._new: set[int] = set()
        self._filled: set[int] = set()
        self._claims_storages = True
        self._streams = current_streams()

    def __enter__(self) -> Self:
        try:
            with _lock:
                _RECORDERS[threading.get_ident()] = TRACERS[threading.get_ident()] = self
                UntypedStorage.address = property(_get_address, _set_address)  # type: ignore[assignment, misc]
            divert_calls()
        except BaseException:
            self._stop()
            raise
        return self

    @started_surely
    def __exit__(self, *exception: object) -> None:
        try:
            self._stop()
        except KeyboardInterrupt:
            self._stop()
            raise

    def _stop(self) -> None:
        with _lock:
            TRACERS.pop(threading.get_ident(), None)
            _RECORDERS.pop(threading.get_ident(), None)
            if not _RECORDERS:
                UntypedStorage.address = _ADDRESS  # type: ignore[misc]

    def give_up(self, reason: str) -> None:
        self.reason = self.reason or reason + users_line(sys._getframe(1))
        TRACERS.pop(threading.get_ident(), None)

    @contextlib.contextmanager
    def paused(self, claims_storages: bool = True) -> Iterator[None]:
        profile, self._claims_storages = sys.getprofile(), claims_storages
        try:
            sys.setprofile(None)
            TRACERS.pop(threading.get_ident(), None)
            yield
        except BaseException as error:
            if _RECORDERS.get(threading.get_ident()) is self:
                self.give_up(f"it caught an operator's {type(error).__name__}")
            raise
        finally:
            self._claims_storages = True
            # After an interrupt this may run only when the generator is freed.
            if _RECORDERS.get(threading.get_ident()) is self and self.reason is None:
                TRACERS[threading.get_ident()] = self
                sys.setprofile(profile)

    # Storages

    def born(self, storage: UntypedStorage, on_this_thread: bool) -> None:
        """It may have the `id` of one that was freed."""
        self._blocks.pop(id(storage), None)
        self._filled.discard(id(storage))
        (self._new.add if on_this_thread and self._claims_storages else self._new.discard)(id(storage))

    def is_new(self, tensor: Tensor) -> bool:
        return id(tensor._storage) in self._new

    def touched(self, storage: UntypedStorage) -> None:
        if id(storage) in self._new and id(storage) not in self._blocks:
            self._filled.add(id(storage))
        else:
            self.give_up(
                "Python reads a tensor's data, as for item(), numpy(), a branch on a tensor, "
                "or a size that depends on data"
            )

    def place(self, tensor: Tensor) -> Buffer:
        if tensor._spec.prefix or tensor._spec.device is devices.META:
            self.give_up("it takes or keeps a sparse, nested, quantized or meta tensor")
            return buffer_in(0, tensor._spec)
        return buffer_in(self.block(tensor._storage), tensor._spec, tensor._offset)

    def block(self, storage: UntypedStorage) -> int:
        block = self._blocks.get(id(storage))
        if block is None:
            block = self._blocks[id(storage)] = self.recording.add_block(storage.length, storage.device)
            if id(storage) not in self._new:
                self.older[block] = storage
            elif id(storage) in self._filled or not storage.resizable():
                self._start_from_constant(block, storage)
        return block

    def _start_from_constant(self, block: int, storage: UntypedStorage) -> None:
        if not (storage.resizable() or is_array(storage.owner) or isinstance(storage.owner, array.array)):
            self.give_up("it makes a tensor on memory that another library holds")
        recording = self.recording
        constant = recording.add_block(storage.length, storage.device)
        recording.constants[constant] = copy.deepcopy(storage)
        target, source = (buffer_in(each, recording.blocks[block]) for each in (block, constant))
        recording.calls.append(OperatorCall(operator_named("copy_"), (target, source, False), (target,)))

    # Calls

    def record(self, operator: Operator, runner: Callable[..., Any], *arguments: Any) -> Any:
        with self.paused():
            operands = _operands(arguments, operator.tensor_positions)
            if any(each._spec.device is devices.META for each in operands):
                return runner(*arguments)
            placed = _replaced(operator, arguments, self.place)
            self._check_writes(operator, arguments, operands)
            result = runner(*arguments)
            results = leaves(result)
            if not any(each._spec.device is devices.META for each in results):
                self._add(OperatorCall(operator, placed, tuple(map(self.place, results))))
            return result

    def _check_writes(self, operator: Operator, arguments: tuple[Any, ...], operands: list[Tensor]) -> None:
        written = _operands(arguments, operator.written_positions)
        targets = {each._storage: each for each in written}
        is_pointwise = "pointwise" in operator.entry.tags
        # Lists go item by item, and their kernels check them.
        for read in operands if len(written) == 1 else ():
            target = targets.get(read._storage, read)
            if target is not read and separated(target, read, is_pointwise) is not read:
                self.give_up(f"an operand of {operator.name} overlaps the tensor that it writes to")
        for storage in targets:
            if id(storage) in self._new and not storage.resizable():
                self.give_up("it writes to a NumPy array")

    def _add(self, call: OperatorCall | Callback) -> None:
        self.recording.calls.append(call)
        if len(self.recording.calls) > MAX_CALLS:
            self.give_up(f"it calls more than {MAX_CALLS:,} operators")
        if current_streams() != self._streams:
            self.give_up("it changes the current CUDA stream")

    def call_back(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = f"{type(args[0]).__name__}.{function.__name__}"
        with self.paused(claims_storages=False):
            if self.callback_for is None or len(args) > 1 or kwargs:
                self.give_up(f"it calls {name} with arguments")
            else:
                self._add(self.callback_for(name, partial(function, args[0])))
            if (result := function(*args, **kwargs)) is not None:
                self.give_up(f"{name} returns a value")
            self.after_callback(name)
            self.called_back.append(args[0])
            return result

    def call_opaque(self, operator: Operator, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self.paused():
            placed = _replaced(operator, arguments, self.place)
            operands: list[Any] = _operands(placed, operator.tensor_positions)
        with self.paused(claims_storages=False):
            result = kernel(*arguments)
        with self.paused():
            if not all(isinstance(each, Tensor) for each in leaves(result)):
                self.give_up(f"{operator.name} returns a Python value")
                return result
            # A replay copies each result to a block of its own, so the trace goes on from such a copy.
            copies = map_leaves(lambda each: detached(each).clone(), result)
            function = partial(_without_tape, _write_results, kernel, operator, placed, len(operands))
            self._add(Callback(operator.name, function, (*operands, *map(self.place, leaves(copies)))))
            return list(copies) if isinstance(result, list) else copies


def _without_tape(function: Callable[..., None], *arguments: Any) -> None:
    was_enabled, thread.grad_enabled = thread.grad_enabled, False
    try:
        function(*arguments)
    finally:
        thread.grad_enabled = was_enabled
