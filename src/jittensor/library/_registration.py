"""PyTorch's functions that define an operator and register its parts by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.dispatch import keys
from jittensor.library import _schemas
from jittensor.library._custom import CustomOpDef, DeviceTypes, Function, definition_of
from jittensor.library._registry import publish, split_name


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: Any = ()) -> None:
    """Declare `ops.NAMESPACE.NAME` with a schema such as "(Tensor x) -> Tensor", in place of any earlier one."""
    publish(qualname, CustomOpDef(_schemas.named(qualname, schema)))


def impl(qualname: str, types: str | Sequence[str], func: Function | None = None, *, lib: Library | None = None) -> Any:
    """Give an operator's function for some devices or dispatch keys; "default" stands for all devices."""
    return definition_of(qualname).register_kernel(types, func)


def register_kernel(
    op: Any, device_types: DeviceTypes, func: Function | None = None, /, *, lib: Library | None = None
) -> Function:
    """Give an operator's function for some types of device."""
    return definition_of(op).register_kernel(device_types, func)


def register_fake(
    op: Any, func: Function | None = None, /, *, lib: Library | None = None, allow_override: bool = True
) -> Function:
    """Give an operator's function for the meta device."""
    definition = definition_of(op)
    _check_override(definition, keys.META, allow_override)
    return definition.register_kernel(keys.META, func)


def register_autograd(
    op: Any, backward: Function, /, *, setup_context: Function | None = None, lib: Library | None = None
) -> None:
    """Give an operator's derivative: see `CustomOpDef.register_autograd`."""
    definition_of(op).register_autograd(backward, setup_context=setup_context)


def register_vmap(op: Any, func: Function | None = None, /, *, lib: Library | None = None) -> Function:
    """Give an operator's batching rule: see `CustomOpDef.register_vmap`."""
    return definition_of(op).register_vmap(func)


def _check_override(definition: CustomOpDef, key: str, is_allowed: bool) -> None:
    if not is_allowed and key in definition._kernels:
        raise RuntimeError(f"{definition._qualname}: it has a kernel for {key} already")


class Library:
    """Defines and implements the operators of one namespace. They outlive it."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "IMPL", "FRAGMENT"):
            raise ValueError(f"Library: the kind must be DEF, IMPL or FRAGMENT, but got {kind!r}")
        split_name(f"{ns}::name")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def _qualified(self, text: str) -> str:
        return f"{self.ns}::{text.strip().removeprefix(f'{self.ns}::')}"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Declare an operator with a schema such as "name(Tensor x) -> Tensor", and return its name."""
        if self.kind == "IMPL":
            raise RuntimeError("Library: one of the kind IMPL cannot define operators")
        parsed = _schemas.parse(self._qualified(schema))
        publish(self._qualified(parsed.full_name), CustomOpDef(parsed))
        return parsed.name

    def impl(
        self,
        op_name: Any,
        fn: Function,
        dispatch_key: str = "",
        *,
        with_keyset: bool = False,
        allow_override: bool = True,
    ) -> None:
        """Give an operator's function for a dispatch key. With none, it is Python over other operators."""
        if with_keyset:
            raise NotImplementedError("Library.impl: with_keyset is not supported")
        definition = definition_of(self._qualified(op_name) if isinstance(op_name, str) else op_name)
        key = dispatch_key or self.dispatch_key or keys.IMPLICIT
        _check_override(definition, key, allow_override)
        definition.register_kernel(key, fn)

    def fallback(self, fn: Function, dispatch_key: str = "", *, with_keyset: bool = False) -> None:
        raise NotImplementedError("Library.fallback is not supported")

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})"
