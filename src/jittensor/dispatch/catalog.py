"""The operators that `kernels/*/*.yaml` declare, as plain records. Parsing is slow, so the records are cached."""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from jittensor.codegen import cache as disk_cache
from jittensor.dispatch import keys
from jittensor.schema.signature import FunctionSchema, SchemaError

PACKAGE = os.path.dirname(os.path.dirname(__file__))
KERNELS = os.path.join(PACKAGE, "kernels")
_BACKEND, _FOREACH = ".backend.yaml", ".foreach.yaml"


class Entry(NamedTuple):
    """One overload. A form without `dispatch` is computed by another form of the same operator."""

    name: str  # with its namespace, unless that is aten
    overload: str
    signature: str
    variants: tuple[str, ...]
    dispatch: dict[str, str]
    tags: tuple[str, ...]
    python_module: str | None
    comment: str
    line: int
    file: str

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    @property
    def family(self) -> str:
        return os.path.basename(os.path.dirname(self.file))

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


@cache
def entries() -> dict[str, dict[str, Entry]]:
    """Every overload, by name and then by overload, in the order of declaration."""
    table: dict[str, dict[str, Entry]] = {}
    files = [file for file in _yaml_files() if not file.endswith(_BACKEND)]
    for file in sorted(files, key=lambda file: file.endswith(_FOREACH)):
        is_derived = file.endswith(_FOREACH)
        for record in _cached(partial(_derive, table), file, files) if is_derived else _cached(read_records, file):
            entry = Entry._make((*record, file))
            first = table.setdefault(entry.name, {}).setdefault(entry.overload, entry)
            if first is not entry:
                raise declaration_error(entry, f"it is declared at {first.location} too")
    return table


@cache
def backend_kernels() -> dict[str, dict[str, tuple[str, str]]]:
    """The family and kernel that `*.backend.yaml` files give to overloads declared elsewhere, by overload and key."""
    table: dict[str, dict[str, tuple[str, str]]] = {}
    tagged = []
    for file in _yaml_files():
        for full_name, key, kernel in _cached(_read_backend, file) if file.endswith(_BACKEND) else ():
            if full_name.startswith("tag:"):
                tagged.append((full_name.removeprefix("tag:"), key, (os.path.basename(os.path.dirname(file)), kernel)))
                continue
            name, _, overload = full_name.partition(".")
            if overload not in entries().get(name, ()) or key not in keys.ALL or key in table.get(full_name, ()):
                raise SchemaError(f"{file}: {full_name} under {key} is unknown, or has a kernel already")
            table.setdefault(full_name, {})[key] = os.path.basename(os.path.dirname(file)), kernel
    for tag, key, found in tagged:
        for entry in [each for overloads in entries().values() for each in overloads.values() if tag in each.tags]:
            table.setdefault(entry.full_name, {}).setdefault(key, found)
    return table


def _read_backend(file: str) -> list[tuple[Any, ...]]:
    import yaml

    return [
        (name, prefix + device, kernel)
        for group in yaml.load(_read(file), yaml.CSafeLoader)
        for prefix in group["keys"].split()
        for device in keys.DENSE
        for kernel, names in group["kernels"].items()
        for name in names.split()
    ]


def _yaml_files() -> list[str]:
    return [file for family in _files(KERNELS, "") if os.path.isdir(family) for file in _files(family, ".yaml")]


@cache
def _reader_digest() -> bytes:
    sources = [__file__, keys.__file__, *_files(os.path.join(PACKAGE, "schema"), ".py")]
    return disk_cache.digest(*map(_read, sources)).encode()


@cache
def _key(file: str) -> str:
    return disk_cache.digest(_reader_digest(), _read(file))


def _cached(read: Callable[[str], list[tuple[Any, ...]]], file: str, used: Sequence[str] = ()) -> list[tuple[Any, ...]]:
    """`used` are the files that the records depend on, if there are several."""
    key = disk_cache.digest("".join(map(_key, used)).encode()) if used else _key(file)
    if (data := disk_cache.read(key)) is None:
        disk_cache.write(key, data := marshal.dumps(read(file)))
    return marshal.loads(data)


def declaration_error(entry: Entry, problem: str) -> Exception:
    return SchemaError(f"{entry.location}: {entry.full_name}: {problem}")


def _files(folder: str, suffix: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.endswith(suffix)]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _derive(table: dict[str, dict[str, Entry]], file: str) -> list[tuple[Any, ...]]:
    """The records of the `_foreach_` overloads that a file gives to the operators in `table`."""
    from jittensor.schema.document import Document, line_of
    from jittensor.schema.foreach import foreach_forms

    records, document = [], Document(file, unique_keys=True)
    for node in document.root.value if document.root else ():
        group: Any = document.data(node, "an entry")
        for name in group["operators"].split():
            sources = {FunctionSchema.parse(each.signature): each for each in table.get(name, {}).values()}
            pointwise = [schema for schema, entry in sources.items() if "pointwise" in entry.tags]
            for overload, names in group["overloads"].items():
                try:
                    forms = foreach_forms(pointwise, overload, names.split())
                except SchemaError as error:
                    raise document.error(node, f"{name}: {error}") from None
                for schema, source in forms:
                    dispatch = {keys.IMPLICIT: f"derived.kernel {sources[source].full_name}"} if source else {}
                    comment = f"`{source.name}{'_' * schema.is_inplace}` on each tensor of a list." if source else ""
                    shared = ("function",), dispatch, (), None, comment, line_of(node)
                    records.append((schema.name, schema.overload, str(schema), *shared))
    return records


def read_records(file: str) -> list[tuple[Any, ...]]:
    """The fields of each `Entry` in a file, but for the file's name, which must not go into the cache."""
    from jittensor.schema.declarations import read_declarations
    from jittensor.schema.variants import derive

    records = []
    for declared in read_declarations(file, strict=True):
        if unknown := [key for key in declared.dispatch if key not in keys.ALL]:
            raise SchemaError(f"{declared.location}: unknown dispatch key {unknown[0]}; known: {', '.join(keys.ALL)}")
        forms = [(declared.schema, declared.variants, dict(declared.dispatch))]
        for name in declared.autogen:
            schema = derive(declared.schema, name)
            variants = ("function",) if schema.is_out else declared.variants
            if "method" in variants:
                variants = ("method",) if schema.is_inplace else ("function", "method")
            forms.append((schema, variants, {}))
        for schema, variants, dispatch in forms:
            name = f"{schema.namespace}::{schema.name}" if schema.namespace else schema.name
            shared = (declared.tags, declared.python_module, declared.comment, declared.line)
            records.append((name, schema.overload, str(schema), variants, dispatch, *shared))
    return records
