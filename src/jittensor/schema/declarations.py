"""Files in the language of ATen's `native_functions.yaml`. `document.py` states their limits of size."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from jittensor.schema.document import Document, is_null, line_of
from jittensor.schema.signature import FunctionSchema, SchemaError
from jittensor.schema.variants import derive

# What strict reading accepts: the vocabulary of PyTorch 2.13.
VARIANTS = frozenset({"function", "method"})
TAGS = frozenset({
    "core", "cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape", "flexible_layout", "generated",
    "inplace", "inplace_view", "maybe_aliasing_or_mutating", "needs_contiguous_strides", "needs_exact_strides",
    "needs_fixed_stride_order", "nondeterministic_bitwise", "nondeterministic_seeded", "out", "out_variant",
    "pointwise", "pt2_compliant_tag", "reduction", "view_copy",
})  # fmt: skip
BASE_TYPES = frozenset({
    "Device", "DeviceIndex", "DimVector", "Generator", "GraphModule", "Layout", "MemoryFormat", "QScheme", "Scalar",
    "ScalarType", "Storage", "Stream", "SymBool", "SymInt", "Tensor", "bool", "float", "int", "str",
})  # fmt: skip


@dataclass(frozen=True, slots=True)
class Declaration:
    """One entry. Its fields are as written: nothing is implied from other entries or from an absent `dispatch`."""

    schema: FunctionSchema
    variants: tuple[str, ...] = ("function",)
    dispatch: Mapping[str, str] = field(default_factory=dict, hash=False)
    tags: tuple[str, ...] = ()
    autogen: tuple[str, ...] = ()
    python_module: str | None = None
    structured: bool = False
    structured_delegate: str | None = None
    structured_inherits: str | None = None
    precomputed: tuple[str, ...] = ()
    ufunc_inner_loop: Mapping[str, str] = field(default_factory=dict, hash=False)
    device_check: str | None = None
    device_guard: bool = True
    category_override: str | None = None
    cpp_no_default_args: tuple[str, ...] = ()
    manual_cpp_binding: bool = False
    manual_kernel_registration: bool = False
    use_const_ref_for_mutable_tensors: bool = False
    unknown_fields: Mapping[str, object] = field(default_factory=dict, hash=False)
    comment: str = ""
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


def read_declarations(path: str | os.PathLike[str], *, strict: bool = False) -> list[Declaration]:
    """The entries of a file, in order. Malformed input raises a `SchemaError` that starts with `FILE:LINE: `.

    By default, whatever other releases of PyTorch have and we lack is kept as data. With `strict`, these are errors:
    an unknown field, variant, tag or type, a duplicate key or operator, and an `autogen` that cannot be derived.
    """
    document = Document(os.fspath(path), unique_keys=strict)
    if document.root is None or is_null(document.root):
        return []
    if not isinstance(document.root, yaml.SequenceNode):
        raise document.error(document.root, "expected a list of entries, each starting with '- func:'")
    declarations = [_EntryReader(document, entry, strict).read() for entry in document.root.value]
    if strict:
        _check_unique_operators(declarations)
    return declarations


def _check_unique_operators(declarations: list[Declaration]) -> None:
    first_lines: dict[tuple[str, str], int] = {}
    for declaration in declarations:
        for name in (declaration.schema.full_name, *declaration.autogen):
            key = (declaration.schema.namespace or "aten", name)
            if key in first_lines:
                raise SchemaError(
                    f"{declaration.location}: duplicate operator {name}, first declared on line {first_lines[key]}"
                )
            first_lines[key] = declaration.line


class _EntryReader:
    def __init__(self, document: Document, entry: yaml.Node, strict: bool) -> None:
        self.document = document
        self.entry = entry
        self.strict = strict
        self.items = document.items(entry, "an entry")
        if "func" not in self.items:
            raise document.error(entry, "the entry has no 'func'")
        self.func = self.items.pop("func")[1]
        signature = document.text(self.func, "'func'")
        try:
            self.schema = FunctionSchema.parse(signature)
        except SchemaError as error:
            raise document.error(self.func, str(error)) from None

    def read(self) -> Declaration:
        fields: dict[str, Any] = {}
        unknown_fields = {}
        for name, (key, value) in self.items.items():
            what = f"{self.schema.full_name}: {name!r}"
            if name not in _FIELD_READERS:
                self.check_known(key, "field", [name], _FIELD_READERS)
                unknown_fields[name] = self.document.data(value, what)
            elif not is_null(value):
                fields[name] = _FIELD_READERS[name](self, value, what)
        types = [argument.type for argument in self.schema.arguments] + [result.type for result in self.schema.returns]
        self.check_known(self.func, "type", [type.base for type in types], BASE_TYPES)
        return Declaration(
            self.schema,
            **fields,
            unknown_fields=unknown_fields,
            comment=self.document.comment_above(self.entry),
            file=self.document.file,
            line=line_of(self.entry),
        )

    def check_known(self, node: yaml.Node, kind: str, names: Iterable[str], known: Iterable[str]) -> None:
        for name in names:
            if self.strict and name not in known:
                expected = ", ".join(sorted(known))
                raise self.document.error(node, f"{self.schema.full_name}: unknown {kind} {name!r}; known: {expected}")

    def text(self, node: yaml.Node, what: str) -> str:
        return self.document.text(node, what)

    def flag(self, node: yaml.Node, what: str) -> bool:
        value = yaml.constructor.SafeConstructor.bool_values.get(self.text(node, what).lower())
        if value is None:
            raise self.document.error(node, f"{what} must be True or False")
        return value

    def texts(self, node: yaml.Node, what: str) -> tuple[str, ...]:
        return tuple(self.text(item, what) for item in (node.value if isinstance(node, yaml.SequenceNode) else [node]))

    def names(self, node: yaml.Node, what: str) -> tuple[str, ...]:
        """Names written as `a, b` or as `[a, b]`."""
        if node.value == "":
            return ()
        names = tuple(name.strip() for text in self.texts(node, what) for name in text.split(","))
        if any(len(name.split()) != 1 for name in names):
            raise self.document.error(node, f"{what} must be names separated by commas")
        return names

    def variants(self, node: yaml.Node, what: str) -> tuple[str, ...]:
        variants = self.names(node, what)
        self.check_known(node, "variant", variants, VARIANTS)
        return variants

    def tags(self, node: yaml.Node, what: str) -> tuple[str, ...]:
        tags = self.names(node, what)
        self.check_known(node, "tag", tags, TAGS)
        return tags

    def autogen(self, node: yaml.Node, what: str) -> tuple[str, ...]:
        names = self.names(node, what)
        if self.strict:
            try:
                for name in names:
                    derive(self.schema, name)
            except SchemaError as error:
                raise self.document.error(node, str(error)) from None
        return names

    def table(self, node: yaml.Node, what: str) -> dict[str, str]:
        """A mapping in which `CPU, CUDA: kernel` stands for two items."""
        table: dict[str, str] = {}
        for keys, (key, value) in self.document.items(node, what).items():
            names, kernel = self.names(key, f"{what} keys"), self.text(value, f"{what} of {keys}")
            for name in names:
                if self.strict and name in table:
                    raise self.document.error(key, f"{what} has a duplicate key {name!r}")
                table[name] = kernel
        return table


_FIELD_READERS: dict[str, Callable[[_EntryReader, yaml.Node, str], object]] = {
    "variants": _EntryReader.variants,
    "dispatch": _EntryReader.table,
    "tags": _EntryReader.tags,
    "autogen": _EntryReader.autogen,
    "python_module": _EntryReader.text,
    "structured": _EntryReader.flag,
    "structured_delegate": _EntryReader.text,
    "structured_inherits": _EntryReader.text,
    "precomputed": _EntryReader.texts,
    "ufunc_inner_loop": _EntryReader.table,
    "device_check": _EntryReader.text,
    "device_guard": _EntryReader.flag,
    "category_override": _EntryReader.text,
    "cpp_no_default_args": _EntryReader.names,
    "manual_cpp_binding": _EntryReader.flag,
    "manual_kernel_registration": _EntryReader.flag,
    "use_const_ref_for_mutable_tensors": _EntryReader.flag,
}
