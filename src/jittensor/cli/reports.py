"""The commands that only print, and `cache clear`."""

from __future__ import annotations

import platform
from fnmatch import fnmatchcase

from jittensor.cli import cuda
from jittensor.cli.errors import CommandError, counted
from jittensor.codegen import cache, target
from jittensor.dispatch import layouts, table
from jittensor.dispatch.operators import Operator
from jittensor.runtime.threads import get_num_threads
from jittensor.version import __version__


def _print_fields(fields: dict[str, object]) -> None:
    for label, value in fields.items():
        print(f"{label:<11}{value}")


def _cache_fields() -> dict[str, object]:
    sizes = cache.entries()
    return {"cache": cache.directory(), "entries": len(sizes), "size": f"{sum(sizes.values()) / 1024:,.0f} KiB"}


def cache_info() -> None:
    _print_fields(_cache_fields())


def cache_clear() -> None:
    print(f"Removed {counted(cache.clear(), 'file')} from {cache.directory()}")


def info() -> None:
    from importlib.metadata import version

    public = [each for each in table.all_operators() if "::" not in each.name]
    _print_fields({
        "jittensor": __version__,
        "python": f"{platform.python_version()} on {target.TRIPLE}",
        **{name: version(name) for name in ("numba", "llvmlite", "numpy")},
        "cpu": f"{target.CPU_NAME}, {target.VECTOR_REGISTERS} vector registers of {8 * target.VECTOR_BYTES} bits",
        "threads": get_num_threads(),
        **cuda.state(),
        "operators": f"{len({each.schema.name for each in public})}, with {counted(len(public), 'overload')}",
        **_cache_fields(),
    })  # fmt: skip


def _matches(full_name: str, patterns: str) -> bool:
    spellings = (full_name, full_name.partition(".")[0])
    return any(fnmatchcase(name, each.removeprefix("aten::")) for each in patterns.split(",") for name in spellings)


def matching_operators(patterns: str) -> list[Operator]:
    """The overloads, by name, that match one of some comma-separated patterns. Private steps are left out."""
    found = [each for each in table.all_operators() if "::" not in each.name and _matches(each.name, patterns)]
    if not found:
        raise CommandError(f"no operator matches {patterns!r}")
    return sorted(found, key=lambda each: (each.schema.name, each.schema.overload))


def operators(patterns: str, against: str | None) -> None:
    if against is not None:
        _coverage(patterns, against)
        return
    for operator in matching_operators(patterns):
        origin = f" (through {operator.source.name})" if operator.source else ""
        print(f"{operator.schema}\n    {', '.join([*operator.backends, *layouts.declared_keys(operator)])}{origin}")


def _coverage(patterns: str, path: str) -> None:
    from jittensor.schema.declarations import read_declarations
    from jittensor.schema.diff import operators_by_name

    ours = {each.name: each.schema for each in table.all_operators()}
    listed = operators_by_name(read_declarations(path))
    theirs = [each for name in sorted(listed) if _matches(name, patterns) for each in listed[name]]
    if not theirs:
        raise CommandError(f"no operator in {path} matches {patterns!r}")
    covered = []
    for each in theirs:
        if each.name not in ours:
            print(f"missing  {each}")
        elif each.schema and str(each.schema).removeprefix("aten::") != str(ours[each.name]):
            print(f"differs  {each}\n   ours  {ours[each.name]}")
        else:
            covered.append(each)

    def share(part: int, whole: int) -> str:
        return f"{part:,} of {whole:,}" + (f" ({part / whole:.1%})" if whole else "")

    groups = (covered, theirs)
    _print_fields({
        "overloads": share(*map(len, groups)),
        "names": share(*[len({each.name.partition(".")[0] for each in group}) for group in groups]),
        "core": share(*[sum("core" in x.declaration.tags and not x.generated for x in group) for group in groups]),
    })  # fmt: skip


def schema_diff(old: str, new: str) -> None:
    from jittensor.schema.declarations import read_declarations
    from jittensor.schema.diff import diff_declarations

    print(diff_declarations(read_declarations(old), read_declarations(new)).report())
