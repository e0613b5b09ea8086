"""A compiled function: it replays a trace that holds, or makes one, or says once why it runs eagerly."""

from __future__ import annotations

import sys
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from jittensor.amp._casting import MODE as AUTOCAST
from jittensor.amp._state import settings
from jittensor.api import default_device
from jittensor.compiler import _stance
from jittensor.compiler._errors import StateChangedError, UntraceableError, users_stack_level
from jittensor.compiler._recorder import is_recording
from jittensor.compiler._replay import Replay
from jittensor.compiler._state import add_wrapper
from jittensor.compiler._trace import STALE, Attempt, Trace
from jittensor.compiler._trees import outline
from jittensor.core import state
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.nn.modules.module import Module

# Of different arguments, and of traces for the same ones. The oldest gives way.
MAX_SIGNATURES = 256
MAX_VARIANTS = 8
# After this many traces in a row with no replay, tracing costs more than it saves.
MAX_UNUSED_TRACES = 8
# A first call often fills caches and optimizers' state, so a call that changes state gets this many chances.
MAX_ATTEMPTS = 3
_MAX_REASONS = 64
_SHOWN = 6

_ALL: weakref.WeakSet[Compiled] = weakref.WeakSet()


def reset() -> None:
    """Forget every trace."""
    for each in list(_ALL):
        each.forget()


state.invalidation_hooks.append(reset)


def _conditions() -> tuple[Any, ...] | None:
    """This thread's settings that a trace depends on. None under a mode that must see each operator."""
    if thread.packers or thread.detects_anomalies or _stance.current == "force_eager":
        return None
    if thread.modes and not all(
        each is AUTOCAST or isinstance(each, default_device._OnDevice) for each in thread.modes
    ):
        return None
    return thread.grad_enabled, thread.inference, settings(), default_device.chosen()


class Signature:
    """The traces for one outline of arguments and one set of conditions."""

    def __init__(self) -> None:
        self.traces: list[Trace] = []
        self.unused_traces = self.attempts = 0
        self.refusal: str | None = None


class Compiled:
    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.function, self.fullgraph = function, fullgraph
        self.name = getattr(function, "__name__", type(function).__name__)
        # Why each trace was made, and why calls ran eagerly.
        self.reasons: deque[str] = deque(maxlen=_MAX_REASONS)
        self.trace_count = 0
        self.last_trace: Trace | None = None
        self._has_warned = False
        self.forget()
        _ALL.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy traces afresh."""
        return Compiled, (self.function, self.fullgraph)

    def forget(self) -> None:
        self.signatures: dict[Any, Signature] = {}
        self.recent: deque[Replay] = deque()
        self.last_trace, self._unused_signatures = None, 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        conditions = _conditions()
        if conditions is None or is_recording():
            return self.function(*args, **kwargs)
        tensors: list[Tensor] = []
        others: list[Any] = []
        try:
            key = conditions, outline((args, kwargs) if kwargs else args, tensors, others), bool(kwargs)
        except UntraceableError as error:
            self._refuse(str(error))
            return self.function(*args, **kwargs)
        if signature := self.signatures.get(key):
            for trace in signature.traces:
                if (result := trace.run(tensors)) is not STALE:
                    if trace is not signature.traces[0]:
                        signature.traces = [trace, *[each for each in signature.traces if each is not trace]]
                    self.last_trace = trace
                    signature.unused_traces = signature.attempts = self._unused_signatures = 0
                    return result
        self.last_trace = None
        if _stance.current == "eager_on_recompile":
            return self.function(*args, **kwargs)
        if signature := self._signature_to_trace(key, tensors, others):
            return self._trace(signature, key, Attempt(self.function, self.name, tensors, others), args, kwargs)
        return self.function(*args, **kwargs)

    def _signature_to_trace(self, key: Any, tensors: list[Tensor], others: list[Any]) -> Signature | None:
        """None if this call is to run eagerly."""
        signature, is_first = self.signatures.get(key), not self.signatures
        if signature is None:
            if len(self.signatures) >= MAX_SIGNATURES:
                self.signatures.pop(next(iter(self.signatures)), None)
            signature = self.signatures[key] = Signature()
            self._unused_signatures += 1
            # A compiled method meets each layer of a model before it meets any again.
            limit = MAX_SIGNATURES if any(isinstance(each, Module) for each in others) else MAX_UNUSED_TRACES
            if self._unused_signatures > limit and not self.fullgraph:
                self._refuse("its arguments keep changing; it is traced for those that come a second time")
                return None
        reason = signature.traces[0].why_stale(tensors) if signature.traces else None
        if signature.unused_traces >= MAX_UNUSED_TRACES:
            signature.refusal = signature.refusal or f"its traces keep going stale: {reason}"
        if signature.refusal is not None:
            self._refuse(signature.refusal)
            return None
        if sys.getprofile() is not None:
            self._refuse("a trace needs Python's profiling hook, which is in use")
            return None
        if _stance.current == "fail_on_recompile":
            cause = reason or "its arguments or modes are new"
            raise RuntimeError(
                f"compile: {self.name} needs a trace, since {cause}, but the stance is fail_on_recompile"
            )
        if not signature.attempts:
            specs = ", ".join([repr(each._spec) for each in tensors[:_SHOWN]] + ["..."] * (len(tensors) > _SHOWN))
            described = "the first call" if is_first else f"new arguments or modes: {specs}"
            self.reasons.append(f"traced for {described}" if reason is None else f"traced again, since {reason}")
        return signature

    def _trace(self, signature: Signature, key: Any, attempt: Attempt, args: Any, kwargs: Any) -> Any:
        try:
            result = attempt.run(args, kwargs)
            self._keep_trace(signature, key, attempt, args, kwargs)
        finally:
            attempt.close()
        if signature.refusal is not None:
            self._refuse(signature.refusal)
        return result

    def _keep_trace(self, signature: Signature, key: Any, attempt: Attempt, args: Any, kwargs: Any) -> None:
        try:
            tensors: list[Tensor] = []
            after = _conditions(), outline((args, kwargs) if kwargs else args, tensors, []), bool(kwargs)
            if after != key or list(map(id, tensors)) != list(map(id, attempt.arguments)):
                raise StateChangedError(
                    "it assigns into its arguments, or changes their shapes, the grad mode or autocast"
                )
            trace = Trace(attempt, self.recent)
        except UntraceableError as error:
            signature.attempts += 1
            if signature.attempts >= MAX_ATTEMPTS or not isinstance(error, StateChangedError):
                signature.refusal = str(error)
        else:
            signature.traces = [trace, *signature.traces[: MAX_VARIANTS - 1]]
            signature.unused_traces, signature.attempts = signature.unused_traces + 1, 0
            self.trace_count += 1
            self.last_trace = trace

    def _refuse(self, reason: str) -> None:
        if self.fullgraph:
            raise UntraceableError(f"compile: {self.name} cannot be one graph, because {reason}")
        if (message := f"runs eagerly, because {reason}") not in self.reasons:
            self.reasons.append(message)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"compile: {self.name} {message}", stacklevel=users_stack_level())


add_wrapper(Compiled, "function")
