"""`opcheck`: whether an operator does what was registered for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.dispatch import keys
from jittensor.dispatch.planning import leaves, map_leaves
from jittensor.library._custom import CustomOpDef, definition_of
from jittensor.library._registry import Binder, Signature


def _with_tensors(arguments: Sequence[Any], function: Callable[[Tensor], Tensor]) -> Any:
    return map_leaves(lambda each: function(each.detach()) if isinstance(each, Tensor) else each, arguments)


def _check_schema(definition: CustomOpDef, arguments: Sequence[Any]) -> None:
    copies = _with_tensors(arguments, Tensor.clone)
    definition._call(*copies)
    for argument, before, after in zip(definition._schema.arguments, arguments, copies, strict=True):
        if argument.type.base == "Tensor" and not argument.is_write:
            for old, new in zip(leaves(before), leaves(after), strict=True):
                if old.shape != new.shape or not ((old == new) | ((old != old) & (new != new))).all():
                    raise RuntimeError(f"it writes to {argument.name}, which its schema does not declare")


def _check_autograd(definition: CustomOpDef, arguments: Sequence[Any]) -> None:
    needs_one = any(isinstance(each, Tensor) and each.requires_grad for each in leaves(arguments))
    if needs_one and definition._formula is None and keys.IMPLICIT not in definition._kernels:
        raise RuntimeError("an argument requires grad, but no autograd formula was registered")


def _check_fake(definition: CustomOpDef, arguments: Sequence[Any]) -> None:
    real, fake = (
        [(each.dtype, list(each.shape), _steps(each)) for each in leaves(results) if isinstance(each, Tensor)]
        for move in (Tensor.clone, lambda tensor: tensor.to("meta"))
        for results in [definition._call(*_with_tensors(arguments, move))]
    )
    if real != fake:
        raise RuntimeError(
            f"its results have the dtypes, shapes and strides {real}, but its fake function gives {fake}"
        )


def _steps(tensor: Tensor) -> list[int]:
    """The strides that matter."""
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1 and tensor.numel()]


_CHECKS = {"test_schema": _check_schema, "test_autograd_registration": _check_autograd, "test_faketensor": _check_fake}


def opcheck(
    op: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = tuple(_CHECKS),
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> dict[str, Any]:
    """Try an operator on copies of some arguments. Returns "SUCCESS" or the exception for each check."""
    definition = definition_of(op)
    names = [test_utils] if isinstance(test_utils, str) else list(test_utils)
    if unknown := [name for name in names if name not in _CHECKS]:
        raise NotImplementedError(f"opcheck: {unknown[0]} is not supported, only {', '.join(_CHECKS)}")
    arguments = Binder([Signature(definition._schema, lambda *given: given)]).call(tuple(args), kwargs or {})
    outcomes: dict[str, Any] = dict.fromkeys(names, "SUCCESS")
    for name in names:
        try:
            _CHECKS[name](definition, arguments)
        except Exception as error:
            if raise_exception:
                raise RuntimeError(f"opcheck: {definition._qualname} failed {name}: {error}") from error
            outcomes[name] = error
    return outcomes
