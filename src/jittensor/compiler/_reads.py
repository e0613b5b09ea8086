"""Which variables and attributes a piece of code can read, as far as its bytecode says."""

from __future__ import annotations

import dis
import functools
from types import CodeType
from typing import NamedTuple

_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}
_GLOBALS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
# Code that uses one of these may read attributes whose names it computes.
_REFLECTIVE = {
    "getattr", "setattr", "hasattr", "delattr", "vars", "dir", "attrgetter", "methodcaller", "format", "__setattr__",
    "__getattribute__", "MATCH_CLASS",
}  # fmt: skip


class Chain(NamedTuple):
    """A variable and the attributes that follow it, as in `self.config.rate`."""

    is_global: bool
    name: str
    attributes: tuple[str, ...]


class Reads(NamedTuple):
    chains: frozenset[Chain]
    # The attributes of values that the code comes by in other ways, such as items and variables that it assigns.
    loose: frozenset[str]
    # Those too, and each that follows another, since that one may be a property.
    of_results: frozenset[str]
    imports: frozenset[str]
    is_reflective: bool


def _names(instruction: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13, one instruction may load or store two variables."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


@functools.lru_cache(maxsize=8192)
def reads_of(code: CodeType) -> Reads:
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    stores = [each for each in instructions if each.opname.startswith(("STORE_FAST", "STORE_DEREF", "STORE_GLOBAL"))]
    assigned = {name for each in stores for name in _names(each)}
    runs: list[tuple[bool, str, list[str]]] = []
    loose: set[str] = set()
    imports: set[str] = set()
    attributes: list[str] | None = None
    for each in instructions:
        if each.opname in _ATTRIBUTES:
            # After a jump, the object may come from another branch.
            if attributes is None or each.is_jump_target or runs[-1][1] in assigned:
                loose.add(each.argval)
            if attributes is not None:
                attributes.append(each.argval)
            if each.is_jump_target or not each.opname.startswith("LOAD"):
                attributes = None
        elif each.opname in _GLOBALS or "LOAD_FAST" in each.opname or each.opname in ("LOAD_DEREF", "LOAD_CLOSURE"):
            runs += [(each.opname in _GLOBALS, name, []) for name in _names(each)]
            attributes = runs[-1][2]
        else:
            attributes = None
            if each.opname in ("IMPORT_FROM", "LOAD_SUPER_ATTR"):
                loose.add(each.argval)
            elif each.opname == "IMPORT_NAME":
                imports |= {each.argval, each.argval.partition(".")[0]}
    if is_reflective := not _REFLECTIVE.isdisjoint([*code.co_names, *[each.opname for each in instructions]]):
        loose |= {each for each in code.co_consts if isinstance(each, str) and each.isidentifier()}
    chains = frozenset([Chain(is_global, name, tuple(found)) for is_global, name, found in runs])
    following = {name for chain in chains for name in chain.attributes[1:]}
    return Reads(chains, frozenset(loose), frozenset(loose | following), frozenset(imports), is_reflective)
