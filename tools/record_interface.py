"""Records the public interface in tests/public_interface.txt, and refuses a change that would break a program.

python -m tools.record_interface [--check | --allow-breaks]
"""

from __future__ import annotations

import argparse
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tools.public_interface import Item, items

RECORD = Path(__file__).parent.parent / "tests/public_interface.txt"
COMMAND = "python -m tools.record_interface"
HEADER = f"""\
# The public interface, written by `{COMMAND}`.
# A bare name is a constant, a property, an alias, or a function that the schemas of ops.aten describe. <X is a base.
"""


class Parameters(NamedTuple):
    """Each name, with its type if it has one, and its default or None."""

    positional: dict[str, str | None]
    nameless: int  # how many of them can be given only by position
    keywords: dict[str, str | None]
    variadic: set[str]  # "*" and "**"
    results: str


def parse(signature: str) -> Parameters:
    inside, results = re.fullmatch(r"\((.*?)\)((?: -> .*)?)", signature).groups()
    found = Parameters({}, 0, {}, set(), results)
    group = found.positional
    for text in filter(None, re.split(r", (?![^\[]*\])", inside)):
        if text == "/":
            found = found._replace(nameless=len(group))
        elif text.startswith("*"):
            group = found.keywords
            found.variadic.update(["**" if text.startswith("**") else "*"] * (text != "*"))
        else:
            name, has_default, default = text.partition("=")
            group[name] = default if has_default else None
    return found


def signature_breaks(before: str, after: str) -> Iterator[str]:
    """The ways in which a call that was right could now fail, or mean something else."""
    old, new = parse(before), parse(after)
    order = list(new.positional)
    by_name = {name: new.positional[name] for name in order[new.nameless :]} | new.keywords
    now = {name: name for name in old.keywords if name in by_name}
    for at, name in enumerate(old.positional):
        if at < len(order) and (at < old.nameless or (order[at] == name and name in by_name)):
            now[name] = order[at]
    defaults = new.positional | new.keywords
    for name, default in (old.positional | old.keywords).items():
        if name not in now:
            yield f"`{name}` was removed, renamed or moved"
        elif default is not None and defaults[now[name]] != default:
            yield f"the default of `{name}` was {default}"
    for name, default in defaults.items():
        if default is None and name not in now.values():
            yield f"`{name}` is required"
    if lost := old.variadic - new.variadic:
        yield f"it no longer takes {' or '.join(sorted(lost))} arguments"
    if "*" in old.variadic and len(order) > len(old.positional):
        yield f"`{order[-1]}` takes the place of the * arguments"
    if old.results != new.results:
        yield f"its results were{old.results.removeprefix(' ->')}"


def breaks(recorded: Iterable[Item], current: Iterable[Item]) -> Iterator[str]:
    signatures: dict[tuple[str, str], str] = {}
    for item in current:
        signatures[item[:2]] = signatures.get(item[:2]) or item.signature
    for owner, name, before, _ in recorded:
        after, path = signatures.get((owner, name)), f"{owner}.{name}".lstrip(".")
        if after is None:
            yield f"{path} is gone"
        elif before and not after:
            yield f"{path} has lost its signature, {before}"
        elif before != after and before:
            yield from [f"{path}: {each}" for each in signature_breaks(before, after)]


def render(found: Iterable[Item]) -> str:
    lines = []
    for owner, group in groupby(sorted({each for each in found if not each.is_implied}), lambda each: each.owner):
        members = list(group)
        bare = " ".join([each.name for each in members if not each.signature])
        lines += [f"[{owner}]", *textwrap.wrap(bare, 120, break_on_hyphens=False)]
        lines += [each.name + each.signature for each in members if each.signature]
    return HEADER + "\n".join([*lines, ""])


def read(text: str) -> Iterator[Item]:
    owner = ""
    for line in text.splitlines():
        if line.startswith("["):
            owner = line[1:-1]
        elif not line.startswith("#"):
            names, bracket, rest = line.partition("(")
            yield from [Item(owner, name, bracket + rest) for name in names.split()]


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--check", action="store_true", help="write nothing, and exit 1 if the record is stale")
    choice.add_argument("--allow-breaks", action="store_true", help="for names that no release has offered")
    options, current, recorded = parser.parse_args(), items(), RECORD.read_text("utf-8")
    if not options.allow_breaks and (broken := list(breaks(read(recorded), current))):
        return "\n  ".join(["These changes would break programs:", *broken])
    if (text := render(current)) != recorded:
        if options.check:
            return f"Nothing is broken, but the interface has grown. To record the additions, run `{COMMAND}`."
        RECORD.write_text(text, "utf-8")
        print(f"Wrote {RECORD}")
    return None


if __name__ == "__main__":
    sys.exit(main())
