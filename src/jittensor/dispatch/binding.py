"""From a Python call to one overload. The match is made once for each pattern of argument classes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from jittensor.core.devices import CPU
from jittensor.core.promotion import NUMBER_TYPES, floating_type, result_type
from jittensor.core.tensor import Tensor
from jittensor.dispatch import catalog, conversions, keys, table
from jittensor.dispatch.conversions import INTEGER_TYPES, ConversionError, conversion, default_of, number_class
from jittensor.dispatch.generated import as_tuple, constant, define
from jittensor.dispatch.older_orders import older_names
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.return_types import return_type
from jittensor.dispatch.signatures import signature_of
from jittensor.schema.signature import Argument, Type, functional_name
from jittensor.schema.variants import TENSOR_OPTIONS

Function = Callable[..., Any]
# A value that an adapter takes: its variable and its class.
Given = tuple[str, type]

MAX_PATTERNS = 512
_KEYWORD_ALIASES = {
    "input": "self", "x": "self", "a": "self", "x1": "self", "x2": "other", "axis": "dim", "keepdims": "keepdim",
}  # fmt: skip
# In these a Python number may stand for any tensor operand.
_WRAPS_NUMBERS = {"add", "sub", "mul", "div", "subtract", "multiply", "divide", "true_divide", "floor_divide", "copy"}


class _Absent:
    pass


_ABSENT: Any = _Absent()


def may_be_absent(names: str) -> Callable[[Function], Function]:
    """Marks an implicit composite's tensors that ATen lets be None though they are not optional. They arrive empty."""

    def mark(composite: Function) -> Function:
        composite.__dict__["may_be_absent"] = names.split()
        return composite

    return mark


def bind_function(name: str, variant: str | None = None, overload: str | None = None) -> Function:
    """The Python function for the overloads of `name`: those of one variant, the one named, or all."""
    adapters: dict[Any, Function] = {}

    def function(a: Any = _ABSENT, b: Any = _ABSENT, c: Any = _ABSENT, /, *more: Any, **keywords: Any) -> Any:
        if more or keywords:
            more = (*more, *keywords.values())
            key = (a.__class__, b.__class__, c.__class__, *map(type, more), *keywords)
            return (adapters.get(key) or add(key))(a, b, c, *more)
        key = (a.__class__, b.__class__, c.__class__)
        return (adapters.get(key) or add(key))(a, b, c)

    def add(key: tuple[Any, ...]) -> Function:
        keywords = [each for each in key if isinstance(each, str)]
        classes = key[: len(key) - len(keywords)]
        candidates = _candidates(name, variant, overload)
        adapter = _adapter(candidates, classes, keywords, variant)
        if adapter is None:
            raise _mismatch(candidates, classes, keywords)
        if len(adapters) >= MAX_PATTERNS:
            adapters.clear()
        return adapters.setdefault(key, adapter)

    function.__name__ = function.__qualname__ = name.rpartition(":")[2]
    if variant == "method":  # where pickle looks for it
        function.__qualname__ = f"Tensor.{function.__name__}"
    function.__module__ = "jittensor"
    if entries := _entries(name, variant, overload):
        function.__doc__ = _documentation(entries)
        function.__dict__["__signature__"] = signature_of(entries, variant == "method")
    return function


def bind_operator(name: str, reflected: bool = False, coerce: Function | None = None) -> Function:
    """A method such as `__add__`. For arguments that no overload takes, it lets the other operand try.

    Before that, `coerce` may make a tensor of the value, or return None.
    """
    adapters: dict[type, Function] = {}

    def method(self: Tensor, other: Any, **unknown: Any) -> Any:
        if unknown:
            return NotImplemented
        adapter = adapters.get(other.__class__) or add(other.__class__)
        return adapter(other, self) if reflected else adapter(self, other)

    def add(cls: type) -> Function:
        adapter = _adapter(_candidates(name, None, None), (cls, Tensor) if reflected else (Tensor, cls), [], None)
        return adapters.setdefault(cls, adapter or foreign)

    def foreign(left: Any, right: Any) -> Any:
        self, other = (right, left) if reflected else (left, right)
        other = coerce and coerce(other)
        return NotImplemented if other is None else method(self, other)

    method.__doc__ = f"See `{name}`."
    return method


def _documentation(entries: list[catalog.Entry]) -> str:
    comments = dict.fromkeys([entry.comment for entry in entries if entry.comment])
    if not comments and (plain := functional_name(entries[0].name)) != entries[0].name:
        comments = {f"`{plain}`, in place.": None}
    return "\n\n".join([*comments, "\n".join([entry.signature for entry in entries])])


def _entries(name: str, variant: str | None, overload: str | None) -> list[catalog.Entry]:
    entries = catalog.entries().get(name, {}).values()
    return [each for each in entries if variant in (None, *each.variants) and overload in (None, each.overload)]


def _candidates(name: str, variant: str | None, overload: str | None) -> list[Operator]:
    if name not in catalog.entries():
        raise NotImplementedError(f"the operator {name} is not declared")
    return [table.operator(entry.full_name) for entry in _entries(name, variant, overload)]


def _mismatch(candidates: list[Operator], classes: tuple[type, ...], keywords: list[str]) -> TypeError:
    labels = [""] * (len(classes) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    given = [label + cls.__name__ for label, cls in zip(labels, classes, strict=True) if cls is not _Absent]
    expected = "".join([f"\n  {each.schema}" for each in candidates])
    return TypeError(
        f"{candidates[0].schema.name}: received an invalid combination of arguments ({', '.join(given)}); "
        f"expected one of:{expected}"
    )


def _tensor_lists(operator: Operator) -> int:
    return sum([each.type.is_list and each.type.base == "Tensor" for each in operator.schema.arguments])


def _takes_numbers(operator: Operator) -> bool:
    return any(each.type.is_list and each.type.base == "Scalar" for each in operator.schema.arguments)


def _adapter(
    candidates: list[Operator], classes: tuple[type, ...], keywords: list[str], variant: str | None
) -> Function | None:
    given = [(f"v{position}", cls) for position, cls in enumerate(classes)]
    split = len(given) - len(keywords)
    positional = [each for each in given[:split] if each[1] is not _Absent]
    named = dict(zip(keywords, given[split:], strict=True))
    if variant and candidates and positional and issubclass(positional[-1][1], Tensor):
        older = older_names(candidates[0].schema.name, len(positional), variant == "method")
        if older and not named.keys() & set(older):
            positional, named = [], dict(zip(older, positional, strict=True)) | named
    for lenient in (False, True):
        for operator in candidates:
            match = _Match(operator, lenient)
            if match.assign(positional, named, variant == "method") and (call := match.call(variant is not None)):
                body = [
                    f"try: return {call}",
                    "except ConversionError as error: raise TypeError(f'{name}: {error}') from None",
                ]
                # A list's class does not tell numbers from tensors, so an overload that takes tensors comes second.
                others = [each for each in candidates if _tensor_lists(each) > _tensor_lists(operator)]
                # But numbers come second where they are declared later.
                if not _takes_numbers(operator):
                    others += filter(_takes_numbers, candidates[candidates.index(operator) + 1 :])
                if others and (second := _adapter(others, classes, keywords, variant)):
                    values = ", ".join([variable for variable, _ in given])
                    body[1] = f"except ConversionError: return {constant(match.names, second)}({values})"
                return define(operator.name, [variable for variable, _ in given], body, match.names)
    return None


class _Match:
    """An attempt to call one overload with the values given."""

    def __init__(self, operator: Operator, lenient: bool) -> None:
        self.operator, self.schema, self.lenient = operator, operator.schema, lenient
        self.names = {**conversions.NAMES, "ConversionError": ConversionError, "name": operator.schema.name}
        self.values: dict[str, Given] = {}
        self.converted: dict[str, str] = {}
        self.extras: dict[str, Given] = {}

    def assign(self, positional: list[Given], named: dict[str, Given], is_method: bool) -> bool:
        """Give each value to an argument of the schema, if they all have a place."""
        parameters = [argument for argument in self.schema.arguments if not argument.keyword_only]
        if is_method and positional:
            parameters = [argument for argument in parameters if argument.name != "self"]
            self.values["self"], *positional = positional
        if sizes := self._spread_sizes(parameters, positional):
            self.converted[parameters[0].name] = sizes
        elif len(positional) > len(parameters):
            return False
        else:
            self.values |= {argument.name: value for argument, value in zip(parameters, positional, strict=False)}
        return all(self._assign_keyword(keyword, value) for keyword, value in named.items())

    def _spread_sizes(self, parameters: list[Argument], positional: list[Given]) -> str | None:
        """`view(2, 3)` for `view((2, 3))`, where a list of integers is the only positional argument."""
        if len(parameters) != 1 or not parameters[0].type.is_list or parameters[0].type.base not in INTEGER_TYPES:
            return None
        items = [(conversion(Type("int"), cls, self.lenient), variable) for variable, cls in positional]
        if not items or not all(template for template, _ in items):
            return None
        return as_tuple([str(template).format(variable) for template, variable in items])

    def _assign_keyword(self, keyword: str, value: Given) -> bool:
        declared = {argument.name for argument in self.schema.arguments}
        outs = [argument.name for argument in self.schema.arguments if argument.is_out]
        if keyword == "out" and value[1] is None.__class__:
            return True
        if keyword == "out" and len(outs) > 1 and not ("out" in declared and issubclass(value[1], Tensor)):
            checked = f"{constant(self.names, _unpack_outs)}({value[0]}, {len(outs)})"
            self.converted |= {name: f"{checked}[{position}]" for position, name in enumerate(outs)}
            return issubclass(value[1], list | tuple)
        name = outs[0] if keyword == "out" and outs else keyword
        name = name if name in declared else _KEYWORD_ALIASES.get(name, name)
        if name in declared:
            return name not in self.converted and self.values.setdefault(name, value) is value
        self.extras[name] = value
        # The out form of a factory takes the factory's options too.
        factory = self.operator.source if self.schema.is_out else self.operator
        options = {argument.name for argument in factory.schema.arguments} if factory else set()
        return options.issuperset(TENSOR_OPTIONS) and name in (*TENSOR_OPTIONS, "requires_grad")

    def call(self, is_public: bool) -> str | None:
        """The expression that calls the overload, if each argument has a value that its type accepts."""
        # A result is pinned afterwards, so that plans need not know of it.
        pin = self.values["pin_memory"][0] if self.values.get("pin_memory", ("", None))[1] is bool else None
        if pin:
            self.converted["pin_memory"] = "None"
        arguments = [self._argument(argument) for argument in self.schema.arguments]
        if None in arguments:
            return None
        call = f"{constant(self.names, self.operator.call)}({', '.join(map(str, arguments))})"
        if pin:
            call = f"(({call}).pin_memory() if {pin} else {call})"
        if "dtype" in self.extras:
            out = arguments[-1]
            call = f"{constant(self.names, _check_out_dtype)}({out}, {self.extras['dtype'][0]}) or {call}"
        if "requires_grad" in self.extras:
            variable, cls = self.extras["requires_grad"]
            if cls not in (bool, None.__class__):
                return None
            call = f"({call}).requires_grad_() if {variable} else {call}"
        if is_public and self.schema.is_inplace and self.schema.name.startswith("_foreach_"):
            call = f"{call} or {self.values['self'][0]}"  # as in PyTorch, the function returns the list
        if is_public and (named := return_type(self.operator)):
            call = f"{constant(self.names, named)}({call})"
        return call

    def _argument(self, argument: Argument) -> str | None:
        if argument.name in self.converted:
            return self.converted[argument.name]
        if argument.name not in self.values:
            return None if argument.default is None else constant(self.names, default_of(argument))
        variable, cls = self.values[argument.name]
        if template := conversion(argument.type, cls, self.lenient):
            return template.format(variable)
        if cls is None.__class__ and argument.default == "[]":  # as in `avg_pool2d(x, 2, stride=None)`
            return "()"
        if cls is None.__class__ and self.lenient and argument.name in self._absentees():
            return f"{constant(self.names, bind_function('empty'))}(0)"
        wraps = self.lenient and functional_name(self.schema.name) in _WRAPS_NUMBERS and not argument.is_write
        if wraps and argument.type == Type("Tensor") and (number := number_class(cls)):
            others = as_tuple([name for name, each in self.values.values() if issubclass(each, Tensor)][:1])
            value = f"{number.__name__}({variable})"
            return f"{constant(self.names, wrap_number)}({value}, {others}, {self._divides_exactly()})"
        return None

    def _absentees(self) -> list[str]:
        return getattr(self.operator.is_implicit and self.operator.kernel(keys.IMPLICIT), "may_be_absent", [])

    def _divides_exactly(self) -> bool:
        rounds = self.values.get("rounding_mode", ("", None))[1] is str
        return functional_name(self.schema.name) in ("div", "divide", "true_divide") and not rounds


def wrap_number(number: complex, beside: Iterable[Tensor], is_floating: bool) -> Tensor:
    """A 0-d tensor that promotes with the tensors `beside` it as the number would."""
    dtype = result_type(number, *beside)
    widest = table.operator("scalar_tensor").call(number, NUMBER_TYPES[number.__class__], None, CPU, None)
    return widest.to(floating_type(dtype) if is_floating else dtype)


def _unpack_outs(outs: Any, count: int) -> Any:
    if len(outs) != count or not all(isinstance(each, Tensor) for each in outs):
        raise ConversionError(f"out must be a tuple of {count} tensors")
    return outs


def _check_out_dtype(out: Tensor, dtype: Any) -> None:
    if dtype not in (None, out.dtype):
        raise RuntimeError(f"dtype {dtype} does not match that of out, {out.dtype}")
