"""Anomaly detection: nodes and writes remember the user's lines, and the backward pass stops at the first NaN."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jittensor.autograd.nodes import Node, Port, next_order
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.modes import Mode
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves


def _users_calls() -> list[str]:
    """The present traceback without jittensor's own frames, outermost first."""
    import traceback

    frames = traceback.walk_stack(sys._getframe())
    # Generated functions have no module.
    outside = [each for each in frames if each[0].f_globals.get("__name__", "jittensor").split(".")[0] != "jittensor"]
    return traceback.StackSummary.extract(reversed(outside)).format()


def note_call(first_order: int, results: Iterable[Any], written: Iterable[Tensor]) -> None:
    """Give the user's lines to the tensors that a call wrote, and to the nodes that it made after `first_order`."""
    written = list(written)
    tensors = [each for each in (*results, *written) if isinstance(each, Tensor)]
    nodes = [each._node for each in tensors] + [each._base._node for each in tensors if each._base is not None]
    calls = _users_calls() if written or any(nodes) else []
    for tensor in written:
        if calls and hasattr(tensor._counter, "writer"):
            tensor._counter.writer = tensor._counter.writer.partition("\n")[0] + "\n" + calls[-1].rstrip()
    for node in nodes:
        if node is not None and node.edges and node.order < first_order and node.ensure_hooks().origin is None:
            node.hooks.origin = calls
            nodes += node.edges


class _Witness(Mode):
    def takes_whole(self, operator: Operator) -> bool:
        return True

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        first_order = next_order()
        result = operator.call(*arguments)
        note_call(first_order, leaves(result), leaves([arguments[each] for each in operator.written_positions]))
        return result


_WITNESS = _Witness()


def watched(node: Node, apply: Callable[[], Sequence[Any]]) -> Sequence[Any]:
    """Run a node's part of the backward pass. If that fails, show the forward call that made the node."""
    origin = node.hooks and node.hooks.origin
    try:
        gradients = apply()
        if thread.checks_nan and not isinstance(node, Port):
            for position, gradient in enumerate(gradients):
                if isinstance(gradient, Tensor) and not gradient.is_meta and aten.isnan(gradient).any():
                    place = f" Its forward call was at\n{origin[-1].rstrip()}" if origin else ""
                    raise RuntimeError(
                        f"Function '{node.name()}' returned nan values in its {position}th output.{place}"
                    )
    except Exception:
        advice = "Its forward call was made while anomalies were not detected."
        trace = "Traceback of forward call that caused the error:\n" + "".join(origin) if origin else advice
        warnings.warn(f"Error detected in {node.name()}. {trace}", stacklevel=2)
        raise
    return gradients


def is_anomaly_enabled() -> bool:
    """Whether this thread detects anomalies."""
    return thread.detects_anomalies


def is_anomaly_check_nan_enabled() -> bool:
    """Whether a NaN gradient counts as an anomaly."""
    return thread.checks_nan


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """Start or stop detecting anomalies on this thread."""
    if not (isinstance(enabled, bool) and isinstance(check_nan, bool)):
        raise TypeError(f"set_anomaly_enabled: expected bools, got {enabled!r} and {check_nan!r}")
    if enabled != thread.detects_anomalies:
        (_WITNESS.__enter__ if enabled else _WITNESS.__exit__)()
    thread.detects_anomalies, thread.checks_nan = enabled, check_nan


class set_detect_anomaly:
    """Start or stop detecting anomalies: for good, or until the end of a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = thread.detects_anomalies, thread.checks_nan
        set_anomaly_enabled(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_anomaly_enabled(*self._previous)


class detect_anomaly:
    """In a `with` block, errors of the backward pass show the lines that caused them, and a NaN gradient is an error.

    It makes every operator slower.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._setting = set_detect_anomaly(True, self._check_nan)

    def __exit__(self, *exception: object) -> None:
        self._setting.__exit__()
