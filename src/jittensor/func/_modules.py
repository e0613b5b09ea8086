"""Modules as functions of their parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

if TYPE_CHECKING:
    from jittensor.nn.modules.module import Module

Named = dict[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Named | Sequence[Named],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with these tensors in the place of its own. Several dictionaries must have different keys."""
    from jittensor.nn.utils import stateless

    given = parameter_and_buffer_dicts
    if not isinstance(given, dict):
        if not isinstance(given, Sequence) or not all(isinstance(each, dict) for each in given):
            raise ValueError(f"functional_call: expected a dict or a sequence of dicts, got {type(given).__name__}")
        names = [name for each in given for name in each]
        given = {name: tensor for each in given for name, tensor in each.items()}
        if len(given) < len(names):
            repeated = sorted({name for name in names if names.count(name) > 1})
            raise ValueError(f"functional_call: {repeated} appeared in multiple dictionaries")
    return stateless.functional_call(module, given, args, kwargs, tie_weights=tie_weights, strict=strict)


def stack_module_state(models: Sequence[Module]) -> tuple[Named, Named]:
    """The parameters and the buffers of modules of one kind, stacked for `vmap`. The parameters are new leaves."""
    if not len(models):
        raise RuntimeError("stack_module_state: expected at least one model")
    if len({(type(model), model.training) for model in models}) > 1:
        raise RuntimeError("stack_module_state: expected all models to have the same class and training mode")
    parameters = _stacked([dict(model.named_parameters()) for model in models])
    return parameters, _stacked([dict(model.named_buffers()) for model in models])


def _stacked(states: list[Named]) -> Named:
    if any(state.keys() != states[0].keys() for state in states):
        raise RuntimeError("stack_module_state: expected all models to have the same parameters and buffers")
    stacked = {}
    for name in states[0]:
        tensors = [state[name] for state in states]
        if len({each.requires_grad for each in tensors}) > 1:
            raise RuntimeError(f"stack_module_state: expected {name} to have the same requires_grad in every model")
        stacked[name] = aten.stack([each.detach() for each in tensors]).requires_grad_(tensors[0].requires_grad)
    return stacked


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Make every batch norm in `root` keep no running statistics, which `vmap` cannot update."""
    from jittensor.nn.modules.batchnorm import _BatchNorm

    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
