"""Random operators under `vmap`, which refuses them, draws once for all samples, or draws for each."""

from __future__ import annotations

from functools import cache
from typing import Any

from jittensor.autograd.batching import views
from jittensor.autograd.batching.rules import Batch, Rule
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.forms import other_forms
from jittensor.dispatch.operators import Operator

MODES = ("error", "same", "different")


@cache
def _is_random(operator: Operator) -> bool:
    forms = [operator, *other_forms(operator)] if operator.entry.family == "random" else [operator]
    return any("nondeterministic_seeded" in form.entry.tags for form in forms) or any(
        argument.type.base == "Generator" for argument in operator.schema.arguments
    )


def draws(operator: Operator, arguments: tuple[Any, ...]) -> bool:
    return _is_random(operator) and not (operator.name == "native_dropout" and arguments[2] is False)


def call(b: Batch, is_batched: bool) -> Any:
    if b.level.randomness == "different":
        return b.compute(Rule(_different, unchecked=True))
    if b.level.randomness == "error":
        raise RuntimeError(
            f"vmap: {b.operator.schema.name} is random, so say whether the samples share its numbers, "
            "with randomness='same' or randomness='different'"
        )
    return b.compute(Rule(_same, unchecked=True)) if is_batched else b.level.unbatched(b.operator, b.given)


def _takes_only_a_shape(operator: Operator) -> bool:
    """From its first argument."""
    return operator.schema.is_inplace or operator.schema.name.endswith("_like") or operator.name == "bernoulli.p"


def _same(b: Batch, self: Tensor, *others: Any) -> Any:
    if b.operator.name == "native_dropout":
        scales, mask = b.operator.call(aten.ones(self.shape, dtype=self.dtype, device=self.device), *others)
        return b.of(self) * scales, b.of(mask)
    if not _takes_only_a_shape(b.operator) or b.has(*b.operands()[1:]):
        raise RuntimeError(
            f"vmap: with randomness='same', {b.operator.schema.name} cannot take parameters that are batched"
        )
    drawn = b.operator.call(aten.empty(self.shape, dtype=self.dtype, device=self.device), *others)
    return b.of(self).copy_(drawn) if b.operator.schema.is_inplace else b.of(drawn).clone()


def _different(b: Batch, *arguments: Any) -> Any:
    operator, operands = b.operator, b.operands()
    if not operands:
        has_size = any(argument.name == "size" for argument in operator.schema.arguments)
        return b.call(b.of, size=(b.size, *b.value("size"))) if has_size else NotImplemented
    if operator.schema.name.endswith("_like"):
        return views.like(b, *arguments) if len(operands) == 1 else NotImplemented
    if operator.name == "multinomial":
        if operands[0].ndim not in (1, 2):
            return NotImplemented
        return b.call(lambda each: b.of(each, 2).flatten(0, 1)).view(b.size, *operands[0].shape[:-1], arguments[1])
    ndim = max([each.ndim for each in operands])
    is_odd = "::" in operator.name and operator.name != "jittensor::log_gamma"
    if is_odd or operator.entry.family != "random" or (operator.schema.is_inplace and operands[0].ndim < ndim):
        return NotImplemented
    if operator.name == "_sample_dirichlet" and not ndim:
        return NotImplemented
    return b.call(lambda each: b.of(each, ndim))
