"""Operator signatures, such as `add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor`.

`str()` of each class prints its source back; only irregular spacing is normalised.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

MAX_SIGNATURE_LENGTH = 10_000


class SchemaError(ValueError):
    """A signature or a file of declarations is malformed."""


@dataclass(frozen=True, slots=True)
class Symbol:
    """A default that names a constant, such as `Mean`, `long` or `contiguous_format`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Type:
    """A base type and its suffixes, innermost first: `Tensor?[]` is `Type("Tensor", ("?", "[]"))`."""

    base: str
    suffixes: tuple[str, ...] = ()

    @property
    def optional(self) -> bool:
        """Whether the whole value may be None."""
        return self.suffixes[-1:] == ("?",)

    @property
    def _required_suffixes(self) -> tuple[str, ...]:
        return self.suffixes[:-1] if self.optional else self.suffixes

    @property
    def is_list(self) -> bool:
        return bool(self._required_suffixes)

    @property
    def size(self) -> int | None:
        """The length written in the outermost list, if any."""
        digits = self._required_suffixes[-1][1:-1] if self.is_list else ""
        return int(digits) if digits else None

    @property
    def element(self) -> Type | None:
        """The type of a list's items; None for other types."""
        return Type(self.base, self._required_suffixes[:-1]) if self.is_list else None

    @property
    def element_optional(self) -> bool:
        return self._required_suffixes[-2:-1] == ("?",)

    def __str__(self) -> str:
        return self.base + "".join(self.suffixes)


@dataclass(frozen=True, slots=True)
class Alias:
    """An annotation such as `a!` or `a -> *`: the alias sets of a value before and after the call."""

    before: tuple[str, ...]
    is_write: bool = False
    after: tuple[str, ...] = ()
    # How many of the type's suffixes precede it: 0 in `Tensor(a)[]`, 1 in `Tensor[](a)`.
    position: int = 0

    def __str__(self) -> str:
        text = "|".join(self.before) + ("!" if self.is_write else "")
        return f"{text} -> {'|'.join(self.after)}" if self.after else text


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    type: Type
    alias: Alias | None = None
    default: str | None = None
    keyword_only: bool = False

    @property
    def is_write(self) -> bool:
        return self.alias is not None and self.alias.is_write

    @property
    def is_out(self) -> bool:
        return self.keyword_only and self.is_write

    @property
    def default_value(self) -> Any:
        """The default as a Python value. It is None for a required argument too: `default` tells them apart."""
        return None if self.default is None else _fit_to_type(_parse_literal(self.default), self.type)

    def __str__(self) -> str:
        text = f"{_annotated(self.type, self.alias)} {self.name}"
        return text if self.default is None else f"{text}={self.default}"


@dataclass(frozen=True, slots=True)
class Return:
    name: str | None
    type: Type
    alias: Alias | None = None

    def __str__(self) -> str:
        text = _annotated(self.type, self.alias)
        return f"{text} {self.name}" if self.name else text


@dataclass(frozen=True, slots=True)
class FunctionSchema:
    namespace: str | None
    name: str
    overload: str
    arguments: tuple[Argument, ...]
    returns: tuple[Return, ...]
    # `-> (Tensor)` means the same as `-> Tensor`, but must print as it was written.
    parenthesized_return: bool = field(default=False, compare=False)

    @staticmethod
    def parse(text: str) -> FunctionSchema:
        if len(text) > MAX_SIGNATURE_LENGTH:
            raise SchemaError(f"signature {text[:40]!r}... is longer than {MAX_SIGNATURE_LENGTH:,} characters")
        try:
            return _parse_schema(text.strip())
        except SchemaError as error:
            raise SchemaError(f"{error} in signature {text!r}") from None

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def is_inplace(self) -> bool:
        return functional_name(self.name) != self.name and bool(self.arguments) and self.arguments[0].is_write

    @property
    def is_out(self) -> bool:
        return any(argument.is_out for argument in self.arguments)

    @property
    def is_view(self) -> bool:
        return any(result.alias is not None and not result.alias.is_write for result in self.returns)

    def __str__(self) -> str:
        arguments = [str(argument) for argument in self.arguments if not argument.keyword_only]
        if keywords := [str(argument) for argument in self.arguments if argument.keyword_only]:
            arguments += ["*", *keywords]
        returns = ", ".join(map(str, self.returns))
        if len(self.returns) != 1 or self.parenthesized_return:
            returns = f"({returns})"
        prefix = f"{self.namespace}::" if self.namespace else ""
        return f"{prefix}{self.full_name}({', '.join(arguments)}) -> {returns}"


# Python's augmented assignments. Going by the `__i` prefix alone would catch `__invert__` and `__index__`.
_AUGMENTED = ("add", "sub", "mul", "matmul", "div", "truediv", "floordiv", "mod", "pow")
_AUGMENTED_BITWISE = ("and", "or", "xor", "lshift", "rshift")
_FUNCTIONAL_DUNDERS = {f"__i{name}__": f"__{name}__" for name in _AUGMENTED + _AUGMENTED_BITWISE}


def functional_name(name: str) -> str:
    """`add` for `add_`, and `__and__` for `__iand__`. Other names come back as they are."""
    return _FUNCTIONAL_DUNDERS.get(name, name) if name.endswith("__") else name.removesuffix("_")


def _annotated(type: Type, alias: Alias | None) -> str:
    if alias is None:
        return str(type)
    return "".join((type.base, *type.suffixes[: alias.position], f"({alias})", *type.suffixes[alias.position :]))


# Repetition is possessive throughout, so no input makes these patterns backtrack at length.
_NAME = r"[A-Za-z_]\w*+"
_STRING = r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
_SUFFIXES = r"(?:\?(?!\?)|\[(?:0|[1-9]\d{0,3})?\])*+"
_HEAD = re.compile(rf"(?:({_NAME})::)?({_NAME})(?:\.({_NAME}))?\s*+\(", re.ASCII)
# One item of a comma-separated list. Lists in a default nest two deep at most.
_ITEM = re.compile(
    rf"""(?:[^,"'()\[\]{{}}<]++|\([^()]*+\)|\[(?:[^\[\]"']|{_STRING}|\[[^\[\]]*+\])*+\]|{_STRING}"""
    r"|\{[^{}]*+\}|<[^<>]*+>)*+"
)
# Early releases spell some types in C++, as in `std::array<bool,4>`.
_TYPED_NAME = re.compile(
    rf"([A-Za-z_][\w.:]*+(?:<[^<>]*+>)?)({_SUFFIXES})(?:\(([^()]*+)\)({_SUFFIXES}))?"
    rf"(?:\s++({_NAME})(?:\s*+=\s*+(.+))?)?",
    re.ASCII | re.DOTALL,
)
_KEYWORDS = {"None": None, "True": True, "False": False, "true": True, "false": False}
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def _split_items(text: str, start: int, closer: str) -> tuple[list[str], str]:
    """The comma-separated items from `start` up to `closer`, and the text after it."""
    items = []
    while True:
        match = _ITEM.match(text, start)
        assert match is not None  # the pattern matches the empty string
        items.append(match[0].strip())
        start = match.end() + 1
        separator = text[start - 1 : start]
        if separator == closer:
            return ([] if items == [""] else items), text[start:].strip()
        if separator != ",":
            raise SchemaError(f"unbalanced or too deeply nested {separator!r}" if separator else f"missing {closer!r}")


def _parse_schema(text: str) -> FunctionSchema:
    head = _HEAD.match(text)
    if head is None:
        raise SchemaError("expected NAME(ARGUMENTS) -> RETURNS")
    items, rest = _split_items(text, head.end(), ")")
    arguments = _parse_arguments(items)
    if not rest.startswith("->"):
        raise SchemaError("expected '->' after the arguments")
    rest = rest[2:].lstrip()
    parenthesized = rest.startswith("(")
    items, rest = _split_items(rest, 1, ")") if parenthesized else ([rest], "")
    if rest:
        raise SchemaError(f"unexpected {rest!r} after the returns")
    returns = tuple(map(_parse_return, items))
    return FunctionSchema(head[1], head[2], head[3] or "", arguments, returns, parenthesized and len(returns) == 1)


def _parse_arguments(items: list[str]) -> tuple[Argument, ...]:
    arguments: dict[str, Argument] = {}
    keyword_only = False
    for item in items:
        if item == "*":
            if keyword_only or items[-1] == "*":
                raise SchemaError("'*' must appear once, before the keyword-only arguments")
            keyword_only = True
            continue
        argument = _parse_argument(item, keyword_only)
        if argument.name in arguments:
            raise SchemaError(f"duplicate argument {argument.name!r}")
        arguments[argument.name] = argument
    return tuple(arguments.values())


# Operators share most of their arguments and returns, so these caches do most of the parsing.
@lru_cache(maxsize=4096)
def _parse_argument(text: str, keyword_only: bool) -> Argument:
    match = _TYPED_NAME.fullmatch(text)
    if match is None or match[5] is None:
        raise SchemaError(f"malformed argument {text!r}")
    if match[6] is not None:
        _parse_literal(match[6])
    return Argument(match[5], *_parse_type(*match.group(1, 2, 3, 4)), match[6], keyword_only)


@lru_cache(maxsize=1024)
def _parse_return(text: str) -> Return:
    match = _TYPED_NAME.fullmatch(text)
    if match is None or match[6] is not None:
        raise SchemaError(f"malformed return {text!r}")
    return Return(match[5], *_parse_type(*match.group(1, 2, 3, 4)))


@lru_cache(maxsize=1024)
def _parse_type(base: str, inner: str, alias: str | None, outer: str | None) -> tuple[Type, Alias | None]:
    suffixes = inner + (outer or "")
    if "??" in suffixes or suffixes.count("[") > 2:
        raise SchemaError(f"type {base + suffixes!r} is optional twice or nests lists more than two deep")
    type = Type(base, _split_suffixes(suffixes))
    if alias is None:
        return type, None
    before, arrow, after = (part.strip() for part in alias.partition("->"))
    before_sets = _parse_alias_sets(before.removesuffix("!"), alias)
    after_sets = _parse_alias_sets(after, alias) if arrow else ()
    return type, Alias(before_sets, before.endswith("!"), after_sets, len(_split_suffixes(inner)))


def _split_suffixes(text: str) -> tuple[str, ...]:
    return tuple(text.replace("?", "? ").replace("]", "] ").split())


def _parse_alias_sets(text: str, alias: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split("|"))
    if not all(name == "*" or name.isidentifier() for name in names):
        raise SchemaError(f"malformed alias annotation {alias!r}")
    return names


@lru_cache(maxsize=1024)
def _parse_literal(text: str) -> Any:
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text.startswith(("[", "{")):  # early releases write lists in braces
        items, rest = _split_items(text, 1, "]" if text[0] == "[" else "}")
        if not rest:
            return tuple(map(_parse_literal, items))
    elif text.startswith(("'", '"')):
        if re.fullmatch(_STRING, text):
            return re.sub(r"\\([0-7]{3}|.)", _unescape, text[1:-1])
    elif text.isascii():
        try:
            return int(text) if text.lstrip("+-").isdigit() else float(text)
        except ValueError:
            if all(part.isidentifier() for part in text.replace("::", ".").split(".")):
                return Symbol(text)
    raise SchemaError(f"malformed default {text!r}")


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 8)) if len(match[1]) == 3 else _ESCAPES.get(match[1], match[1])


def _fit_to_type(value: Any, type: Type) -> Any:
    """Repeat the scalar default of a sized list, and read `float std=1` as 1.0."""
    if value is None:
        return None
    if (element := type.element) is not None:
        if isinstance(value, tuple):
            return tuple(_fit_to_type(item, element) for item in value)
        if type.size is not None:
            return (_fit_to_type(value, element),) * type.size
    # Through str, an integer too large for a float becomes infinity instead of raising.
    return float(str(value)) if type.base == "float" and value.__class__ is int else value
