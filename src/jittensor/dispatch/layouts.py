"""Calls on sparse, nested and quantized tensors.

A kernel for these takes tensors, and computes with operators on their dense parts. It runs on the tape, so it needs no
derivative, and gradients keep their layout.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from jittensor.core import devices
from jittensor.dispatch import catalog, forms, keys
from jittensor.dispatch.errors import USER_ERRORS, name_operator
from jittensor.dispatch.planning import leaves
from jittensor.schema.signature import Type

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

Kernel = Callable[..., Any]
_Kernel = TypeVar("_Kernel", bound=Kernel)
# Their indices, or their source, may be on another device than `self`.
_CROSSING = ("copy_", "index.Tensor", "index_put_")


def takes_operator(kernel: _Kernel) -> _Kernel:
    """Marks a kernel that serves several operators, and takes the one that was called as its first argument."""
    kernel.__dict__["takes_operator"] = True
    return kernel


def takes_any_layout(kernel: _Kernel) -> _Kernel:
    """Marks a composite that takes composed tensors as they are. An explicit one has a derivative of its own."""
    kernel.__dict__["takes_any_layout"] = True
    return kernel


def test_for_layouts(operator: Operator) -> str:
    """An expression that is true if a call of the operator belongs here; empty if none does."""
    composites = [key for key in (keys.EXPLICIT, keys.IMPLICIT) if key in operator.backends]
    if any(getattr(operator.kernel(key), "takes_any_layout", False) for key in composites):
        return ""
    pairs = list(zip(operator.schema.arguments, operator.parameters, strict=True))
    operands = [_is_composed(argument.type, name) for argument, name in pairs if argument.type.base == "Tensor"]
    tests = [f"COMPOSED and ({' or '.join(operands)})"] if operands else []
    requested = [name for argument, name in pairs if argument.type.base == "Layout"]
    return " or ".join(tests + [f"{name} is not None and {name} is not strided" for name in requested])


def _is_composed(type: Type, name: str) -> str:
    test = f"any([{_is_composed(type.element, 'item')} for item in {name}])" if type.element else f"{name}._spec.prefix"
    return f"{name} is not None and {test}" if type.optional else test


def call(operator: Operator, arguments: tuple[Any, ...]) -> Any:
    specs = [tensor._spec for position in operator.tensor_positions for tensor in leaves(arguments[position])]
    try:
        requested = [each for each in arguments if each.__class__ is devices.layout]
        device = keys.common_device(specs[:1] if operator.name in _CROSSING else specs)
        key = keys.layout_prefix(specs, requested) + keys.device_key(device)
        kernel = operator.layout_kernels.get(key) or operator.layout_kernels.setdefault(key, _find(operator, key))
        return kernel(*arguments)
    except USER_ERRORS as error:
        name_operator(error, operator.schema, arguments)
        raise


def declared_keys(operator: Operator) -> list[str]:
    """The keys that `*.backend.yaml` files add to the operator's own."""
    return list(catalog.backend_kernels().get(operator.name, ()))


def _find(operator: Operator, key: str) -> Kernel:
    added = catalog.backend_kernels().get(operator.name, {})
    if key in added or key in operator.backends:
        kernel = operator.import_kernel(*added[key]) if key in added else operator.kernel(key)
        return partial(kernel, operator) if getattr(kernel, "takes_operator", False) else kernel
    if operator.is_implicit:
        return operator.kernel(keys.IMPLICIT)
    for form in forms.other_forms(operator):
        if key in declared_keys(form) or key in form.backends:
            return (forms.inplace_by if operator.schema.is_inplace else forms.functional_by)(form)
    raise NotImplementedError(f"it has no kernel for {key}, only for {', '.join([*operator.backends, *added])}")
