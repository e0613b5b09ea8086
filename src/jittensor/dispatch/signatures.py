"""What `inspect.signature`, and so a notebook's `?` and its completion, say of an operator's function."""

from __future__ import annotations

import keyword
from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Any

from jittensor.dispatch import catalog
from jittensor.dispatch.conversions import INTEGER_TYPES, default_of
from jittensor.schema.signature import Argument, FunctionSchema, Type
from jittensor.schema.variants import TENSOR_OPTIONS

_PYTHON_TYPES = {
    "SymBool": "bool", "Scalar": "Number", "ScalarType": "dtype",
    "Layout": "layout", "Device": "device", "MemoryFormat": "memory_format", "Storage": "UntypedStorage",
}  # fmt: skip


class _Text(str):
    """An annotation, or a default, that is shown without quotes."""

    __slots__ = ()
    __repr__ = str.__str__


# The default of a parameter that only some overloads take.
_DEPENDS = _Text("...")


class _Deferred(Signature):
    """Its fields are filled when one is first read, as a thousand functions are bound at import."""

    __slots__ = ("_source",)
    _source: tuple[Sequence[catalog.Entry], bool]

    def __getattr__(self, name: str) -> Any:
        if name not in Signature.__slots__:
            raise AttributeError(name)
        entries, is_method = self._source
        schemas = [FunctionSchema.parse(entry.signature) for entry in entries]
        Signature.__init__(self, _parameters(schemas, is_method), return_annotation=_results(schemas))
        return getattr(self, name)


def signature_of(entries: Sequence[catalog.Entry], is_method: bool) -> Signature:
    signature = object.__new__(_Deferred)
    signature._source = entries, is_method
    return signature


def _spelled(type: Type) -> list[str]:
    if type.element is None:
        return ["int" if type.base in INTEGER_TYPES else _PYTHON_TYPES.get(type.base, type.base)] + [
            "None"
        ] * type.optional
    item = _spelled(type.element)
    # A list of a fixed size may be given as one number.
    alone = item if type.size and type.base != "Tensor" else []
    return [*alone, f"Sequence[{' | '.join(item)}]"] + ["None"] * type.optional


def _union(types: Sequence[str]) -> _Text:
    return _Text(" | ".join(sorted(dict.fromkeys(types), key=lambda each: each == "None")))


def _results(schemas: Sequence[FunctionSchema]) -> _Text:
    kinds: list[Sequence[str]] = [
        [_union(_spelled(result.type)) for result in schema.returns] or ["None"] for schema in schemas
    ]
    return _union([each[0] if len(each) == 1 else f"tuple[{', '.join(each)}]" for each in kinds])


def _parameters(schemas: Sequence[FunctionSchema], is_method: bool) -> list[Parameter]:
    """The order is that of the overload with the most positional arguments. Those that only others take follow it."""
    forms = [{each.name: each for each in schema.arguments if not each.is_out} for schema in schemas]
    if is_method:
        forms = [{name: each for name, each in form.items() if name != "self"} for form in forms]
    positional = max([[name for name, each in form.items() if not each.keyword_only] for form in forms], key=len)
    names = dict.fromkeys([*positional, *[name for form in forms for name in form]])
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)] * is_method
    # A reserved word, such as `from`, can only be given by position.
    nameless = max([index + 1 for index, name in enumerate(positional) if keyword.iskeyword(name)], default=0)
    follows_default = False
    for index, name in enumerate(names):
        uses = [form[name] for form in forms if name in form]
        types = [each for use in uses for each in _spelled(use.type)]
        default = _default(uses, len(uses) < len(forms) or (follows_default and name in positional))
        kind: Any = Parameter.POSITIONAL_OR_KEYWORD if name in positional else Parameter.KEYWORD_ONLY
        if positional == [name] and uses[0].type.is_list and uses[0].type.base in INTEGER_TYPES:
            kind, types, default = Parameter.VAR_POSITIONAL, ["int", *types], Parameter.empty  # as in `view(2, 3)`
        follows_default |= default is not Parameter.empty
        name = "input" if name == "self" and "input" not in names else name + "_" * keyword.iskeyword(name)
        kind = Parameter.POSITIONAL_ONLY if index < nameless else kind
        parameters.append(Parameter(name, kind, default=default, annotation=_union(types)))
    if outs := [[each.type for each in schema.arguments if each.is_out] for schema in schemas if schema.is_out]:
        types = [_spelled(each[0])[0] if len(each) == 1 else "Sequence[Tensor]" for each in outs]
        default = Parameter.empty if len(outs) == len(schemas) else None
        parameters.append(_keyword("out", default, types + ["None"] * (default is None)))
    if any(form.keys() >= set(TENSOR_OPTIONS) for form in forms) and "requires_grad" not in names:
        parameters.append(_keyword("requires_grad", False, ["bool"]))
    return parameters


def _default(uses: Sequence[Argument], may_be_left_out: bool) -> Any:
    declared = next((each for each in uses if each.default is not None), None)
    return default_of(declared) if declared else _DEPENDS if may_be_left_out else Parameter.empty


def _keyword(name: str, default: Any, types: Sequence[str]) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=_union(types))
