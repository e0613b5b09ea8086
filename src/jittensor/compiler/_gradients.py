"""Replays what a call did to the `grad` of its inputs: before each callback, such as `step`, and at its end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.compiler._errors import UntraceableError
from jittensor.compiler._recorder import Recorder
from jittensor.compiler._recording import Callback
from jittensor.compiler._state import State
from jittensor.core.tensor import Tensor


class Assignment:
    """Gives some inputs the gradients that it is called with, takes those of others away, and calls `then`."""

    def __init__(self, grads: dict[int, Tensor | None], then: Callable[[], Any] | None) -> None:
        # The identities of the tensors in the trace, until `resolve` makes them positions.
        self.given = [owner for owner, grad in grads.items() if grad is not None]
        self.cleared = [owner for owner, grad in grads.items() if grad is None]
        self.then = then

    def resolve(self, positions: dict[int, int]) -> None:
        if not positions.keys() >= {*self.given, *self.cleared}:
            raise UntraceableError("it sets the gradient of a tensor that no argument or variable leads to")
        self.given, self.cleared = [positions[x] for x in self.given], [positions[x] for x in self.cleared]

    def __call__(self, inputs: Sequence[Tensor], grads: Sequence[Tensor]) -> None:
        for owner, grad in zip(self.given, grads):  # noqa: B905
            inputs[owner]._grad = grad
        for owner in self.cleared:
            inputs[owner]._grad = None
        if self.then is not None:
            self.then()


class Gradients:
    def __init__(self, recorder: Recorder, state: State, start: int, arguments: list[Tensor]) -> None:
        self.recorder, self.state, self.start = recorder, state, start
        self.arguments = set(map(id, arguments))
        self.assignments: list[Assignment] = []
        self._assigned: dict[int, Tensor | None] = {}
        recorder.callback_for, recorder.after_callback = self.callback_for, self._check_unchanged

    def _changed(self) -> dict[int, Tensor | None]:
        """By their owners' identities."""
        changed = {
            key: seen.value
            for key, seen in self.state.seen.items()
            if seen.tensor and (seen.value._grad is not seen.tensor.grad or key in self._assigned)
        }
        # `x.detach().requires_grad_()` makes a leaf of the call's own on older memory.
        leaves = {key for key, each in changed.items() if each._node is not None and each._node.order < self.start}
        own = leaves and leaves - self.arguments - self.state.older()
        return {key: each._grad for key, each in changed.items() if key not in own}

    def _is_assigned(self) -> bool:
        changed = self._changed()
        return changed.keys() == self._assigned.keys() and all(changed[key] is self._assigned[key] for key in changed)

    def callback_for(self, name: str, then: Callable[[], Any] | None) -> Callback:
        self._assigned = self._changed()
        grads = [each for each in self._assigned.values() if each is not None]
        if any(each.requires_grad for each in grads):
            self.recorder.give_up("it leaves gradients that are on the tape, as backward(create_graph=True) does")
        self.assignments.append(Assignment(self._assigned, then))
        return Callback(name, self.assignments[-1], tuple(map(self.recorder.place, grads)))

    def _check_unchanged(self, name: str) -> None:
        if not self._is_assigned():
            self.recorder.give_up(f"{name} replaces gradients")

    def finish(self) -> None:
        if not self._is_assigned():
            self.recorder.recording.calls.append(self.callback_for("set gradients", None))
        self._assigned = {}
