"""What changed between two files of declarations, and which changes break callers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jittensor.schema.declarations import Declaration
from jittensor.schema.signature import Argument, FunctionSchema, Return, SchemaError, Type
from jittensor.schema.variants import derive


@dataclass(frozen=True, slots=True)
class Operator:
    """An operator that a file declares, or that one of its `autogen` fields stands for."""

    name: str
    # None for an `autogen` name whose signature follows from no rule that we know.
    schema: FunctionSchema | None
    declaration: Declaration
    generated: bool = False

    def __str__(self) -> str:
        return f"{self.schema or self.name}{'  [autogen]' if self.generated else ''}"


@dataclass(frozen=True, slots=True)
class SignatureChange:
    name: str
    old: FunctionSchema
    new: FunctionSchema
    # Why a call written for `old` may fail or mean something else under `new`.
    reasons: tuple[str, ...]

    @property
    def breaking(self) -> bool:
        return bool(self.reasons)


@dataclass(frozen=True, slots=True)
class SetChange:
    """The backends, tags or variants that an operator gained and lost."""

    name: str
    added: tuple[str, ...]
    removed: tuple[str, ...]

    def __str__(self) -> str:
        changes = [f"+{item}" for item in self.added] + [f"-{item}" for item in self.removed]
        return f"{self.name}: {' '.join(changes)}"


@dataclass(frozen=True, slots=True)
class SchemaDiff:
    """Each part is sorted by operator name. A diff is false when nothing changed."""

    added: tuple[Operator, ...]
    removed: tuple[Operator, ...]
    signatures: tuple[SignatureChange, ...]
    backends: tuple[SetChange, ...]
    tags: tuple[SetChange, ...]
    variants: tuple[SetChange, ...]

    def __bool__(self) -> bool:
        return any((self.added, self.removed, self.signatures, self.backends, self.tags, self.variants))

    @property
    def breaking(self) -> bool:
        """Whether an operator or one of its variants is gone, or a signature breaks its callers."""
        return (
            bool(self.removed)
            or any(change.breaking for change in self.signatures)
            or any(change.removed for change in self.variants)
        )

    def report(self) -> str:
        """The changes as plain text, without a final newline."""
        sections = {
            "Operators added": [f"+ {operator}" for operator in self.added],
            "Operators removed": [f"- {operator}" for operator in self.removed],
            "Signatures changed": [_describe(change) for change in self.signatures],
            "Backends changed": [str(change) for change in self.backends],
            "Tags changed": [str(change) for change in self.tags],
            "Variants changed": [f"{change}{'  [BREAKING]' if change.removed else ''}" for change in self.variants],
        }
        blocks = ["\n  ".join([f"{title} ({len(items)})", *items]) for title, items in sections.items() if items]
        return "\n\n".join(blocks) or "No differences."


def _describe(change: SignatureChange) -> str:
    title = f"{change.name}  [{'BREAKING' if change.breaking else 'compatible'}]"
    return "\n    ".join([title, f"- {change.old}", f"+ {change.new}", *(f"! {reason}" for reason in change.reasons)])


def diff_declarations(old: Sequence[Declaration], new: Sequence[Declaration]) -> SchemaDiff:
    """Compare two files. The order of entries, comments and the names of kernels make no difference."""
    old_table, new_table = operators_by_name(old), operators_by_name(new)
    added: list[Operator] = []
    removed: list[Operator] = []
    signatures, backends, tags, variants = [], [], [], []
    for name in sorted(old_table.keys() | new_table.keys()):
        pairs, gone, fresh = _pair(old_table.get(name, []), new_table.get(name, []))
        removed += gone
        added += fresh
        for before, after in pairs:
            if before.schema and after.schema and _identity(before) != _identity(after):
                reasons = breaking_reasons(before.schema, after.schema)
                signatures.append(SignatureChange(name, before.schema, after.schema, reasons))
            if before.generated or after.generated:
                continue  # a generated form has no fields of its own
            a, b = before.declaration, after.declaration
            backends += _set_change(name, _backends(a, old_table), _backends(b, new_table))
            tags += _set_change(name, set(a.tags), set(b.tags))
            variants += _set_change(name, set(a.variants), set(b.variants))
    return SchemaDiff(tuple(added), tuple(removed), tuple(signatures), tuple(backends), tuple(tags), tuple(variants))


def operators_by_name(declarations: Sequence[Declaration]) -> dict[str, list[Operator]]:
    """Every operator of a file. A name has several only in early releases, whose overloads had no names."""
    table: dict[str, list[Operator]] = {}
    for declaration in declarations:
        name = _qualified(declaration, declaration.schema.full_name)
        table.setdefault(name, []).append(Operator(name, declaration.schema, declaration))
    for declaration in declarations:
        for full_name in declaration.autogen:
            try:
                schema = derive(declaration.schema, full_name)
            except SchemaError:
                schema = None
            name = _qualified(declaration, full_name)
            table.setdefault(name, [Operator(name, schema, declaration, generated=True)])
    return table


def _qualified(declaration: Declaration, full_name: str) -> str:
    namespace = declaration.schema.namespace
    return full_name if namespace in (None, "aten") else f"{namespace}::{full_name}"


def _identity(operator: Operator) -> FunctionSchema | None:
    return operator.schema and replace(operator.schema, namespace=None)


def _pair(
    old: list[Operator], new: list[Operator]
) -> tuple[list[tuple[Operator, Operator]], list[Operator], list[Operator]]:
    """Pair operators of one name: equal signatures first, then the others in order. Also returns those left over."""
    candidates: dict[FunctionSchema | None, list[Operator]] = {}
    for operator in new:
        candidates.setdefault(_identity(operator), []).append(operator)
    pairs, old_rest = [], []
    for operator in old:
        if equals := candidates.get(_identity(operator)):
            pairs.append((operator, equals.pop(0)))
        else:
            old_rest.append(operator)
    new_rest = [operator for operators in candidates.values() for operator in operators]
    return pairs + list(zip(old_rest, new_rest, strict=False)), old_rest[len(new_rest) :], new_rest[len(old_rest) :]


def _backends(declaration: Declaration, table: dict[str, list[Operator]]) -> set[str]:
    """The keys that have a kernel, so that moving one to a `structured_delegate` is no change."""
    if declaration.structured_delegate is None:
        if declaration.dispatch or declaration.ufunc_inner_loop or declaration.manual_kernel_registration:
            return _own_backends(declaration)
        return {"CompositeImplicitAutograd"}
    keys = _own_backends(declaration)
    for delegate in table.get(_qualified(declaration, declaration.structured_delegate), [])[:1]:
        keys |= _own_backends(delegate.declaration) & _STRUCTURED_BACKENDS
    return keys


# A delegate's sparse, nested and quantized kernels serve the delegate alone.
_STRUCTURED_BACKENDS = frozenset({"CPU", "CUDA", "MPS", "MTIA", "XPU"})


def _own_backends(declaration: Declaration) -> set[str]:
    return {*declaration.dispatch, *(("CPU", "CUDA") if declaration.ufunc_inner_loop else ())}


def _set_change(name: str, old: set[str], new: set[str]) -> list[SetChange]:
    return [] if old == new else [SetChange(name, tuple(sorted(new - old)), tuple(sorted(old - new)))]


def breaking_reasons(old: FunctionSchema, new: FunctionSchema) -> tuple[str, ...]:
    """Why a call that is right for `old` may fail, or mean something else, under `new`. Empty if none does."""
    return (*_argument_list_reasons(old.arguments, new.arguments), *_return_reasons(old.returns, new.returns))


def _argument_list_reasons(old: tuple[Argument, ...], new: tuple[Argument, ...]) -> Iterator[str]:
    old_names = {argument.name for argument in old}
    unmatched = {argument.name: index for index, argument in enumerate(new)}
    for index, before in enumerate(old):
        new_index = unmatched.pop(before.name, None)
        if new_index is None:
            if index >= len(new) or new[index].name in old_names or not _accepts(new[index].type, before.type):
                yield f"argument '{before.name}' was removed"
                continue
            new_index = unmatched.pop(new[index].name)
            yield f"argument '{before.name}' was renamed to '{new[index].name}'"
        after = new[new_index]
        if not before.keyword_only and after.keyword_only:
            yield f"argument '{before.name}' became keyword-only"
        elif not before.keyword_only and new_index != index:
            yield f"argument '{before.name}' moved from position {index} to {new_index}"
        yield from (f"argument '{before.name}' {reason}" for reason in _argument_reasons(before, after))
    yield from (f"new argument '{name}' has no default" for name, at in unmatched.items() if new[at].default is None)


def _argument_reasons(old: Argument, new: Argument) -> Iterator[str]:
    if not _accepts(new.type, old.type):
        yield f"changed type from {old.type} to {new.type}"
    if old.default is not None and new.default is None:
        yield "lost its default"
    elif old.default is not None and old.default != new.default and old.default_value != new.default_value:
        yield f"changed its default from {old.default} to {new.default}"
    if old.is_write != new.is_write:
        yield "is now written to" if new.is_write else "is no longer written to"


def _return_reasons(old: tuple[Return, ...], new: tuple[Return, ...]) -> Iterator[str]:
    if len(old) != len(new):
        yield f"the number of returns changed from {len(old)} to {len(new)}"
        return
    for index, (before, after) in enumerate(zip(old, new, strict=True)):
        if before.type.is_list != after.type.is_list or not _accepts(before.type, after.type):
            yield f"return {index} changed type from {before.type} to {after.type}"
        # Only a tuple's fields can be reached by name.
        if len(old) > 1 and before.name is not None and before.name != after.name:
            yield f"return '{before.name}' " + (f"was renamed to '{after.name}'" if after.name else "lost its name")
        if _aliasing(before) != _aliasing(after):
            yield f"return {index} was {_aliasing(before)} and is now {_aliasing(after)}"


def _aliasing(result: Return) -> str:
    if result.alias is None:
        return "a new value"
    return "a written argument" if result.alias.is_write else "a view"


_SAME_IN_PYTHON = {"SymInt": "int", "DeviceIndex": "int", "SymBool": "bool", "SymFloat": "float"}
_WIDENINGS = {("int", "float"), ("int", "Scalar"), ("float", "Scalar"), ("bool", "Scalar")}


def _accepts(wide: Type, narrow: Type) -> bool:
    """Whether every Python value of type `narrow` is also one of type `wide`."""
    if narrow.optional and not wide.optional:
        return False
    if wide.element is not None and narrow.element is not None:
        # A sized list also takes one number and repeats it, which an unsized list does not.
        return narrow.size in (None, wide.size) and _accepts(wide.element, narrow.element)
    if narrow.is_list or (wide.is_list and wide.size is None):
        return False
    narrow_base, wide_base = (_SAME_IN_PYTHON.get(type.base, type.base) for type in (narrow, wide))
    return narrow_base == wide_base or (narrow_base, wide_base) in _WIDENINGS
