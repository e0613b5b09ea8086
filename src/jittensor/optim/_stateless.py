"""Stepping an optimizer on parameters and state that are not its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from jittensor.core.tensor import Tensor
from jittensor.optim.optimizer import Optimizer, StateDict


@contextmanager
def swap_in_optimizer_params_and_state(
    optimizer: Optimizer, swapin_parameters: dict[str, Tensor], swapin_optim_state: StateDict
) -> Iterator[None]:
    """Within the block, `optimizer` has these parameters, matched by position, and the contents of this state dict.

    A step writes to their tensors. New entries of the state are dropped at the end.
    """
    if problem := _mismatch(optimizer, len(swapin_parameters), swapin_optim_state):
        raise RuntimeError(f"swap_in_optimizer_params_and_state: {problem}")
    own_state, own_groups = optimizer.state, [dict(group) for group in optimizer.param_groups]
    optimizer.state, unused = defaultdict(dict), iter(swapin_parameters.values())
    try:
        for group, given in zip(optimizer.param_groups, swapin_optim_state["param_groups"], strict=True):
            group.update(given, params=list(islice(unused, len(given["params"]))))
            for param, number in zip(group["params"], given["params"], strict=True):
                optimizer.state[param].update(swapin_optim_state["state"].get(number, {}))
        yield
    finally:
        optimizer.state = own_state
        for group, own in zip(optimizer.param_groups, own_groups, strict=False):
            group.clear()
            group.update(own)


def _mismatch(optimizer: Optimizer, count: int, saved: StateDict) -> str | None:
    if not optimizer.state:
        return "the optimizer has no state yet"
    if not isinstance(saved, dict) or not isinstance(saved.get("state"), dict) or "param_groups" not in saved:
        return "the state must have the form of Optimizer.state_dict()"
    ours, theirs = (
        [(set(group), len(group.get("params", ()))) for group in groups]
        for groups in (optimizer.param_groups, saved["param_groups"])
    )
    if ours != theirs:
        return "the groups differ from the optimizer's in number, size or keys"
    numbers = [number for group in saved["param_groups"] for number in group["params"]]
    if count < len(numbers):
        return f"it needs {len(numbers)} parameters, but got {count}"
    if not all(isinstance(number, int) for number in numbers) or not set(numbers) >= set(saved["state"]):
        return "the state and the groups must name the parameters by the same numbers"
    return None
