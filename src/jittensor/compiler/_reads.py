"""Which variables and attributes a piece of code can read, as far as its bytecode says."""

from __future__ import annotations

import dis
import functools
from types import CodeType
from typing import Any, NamedTuple

_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}
_GLOBALS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
# Code that uses one of these may read attributes whose names it computes.
_REFLECTIVE = {
    "getattr", "setattr", "hasattr", "delattr", "vars", "dir", "attrgetter", "methodcaller", "__setattr__",
    "__getattribute__", "__reduce_ex__", "MATCH_CLASS",
}  # fmt: skip
_FILLERS = {"EXTENDED_ARG", "PRECALL", "PUSH_NULL"}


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


class Instruction(NamedTuple):
    opname: str
    argval: Any
    is_jump_target: bool
    depth: int  # of the stack afterwards, had no jump been taken


def _is_variable(instruction: Instruction) -> bool:
    name = instruction.opname
    return name in _GLOBALS or "LOAD_FAST" in name or name in ("LOAD_DEREF", "LOAD_CLOSURE")


def _instructions(code: CodeType) -> list[Instruction]:
    """With `getattr(a.b, "c", default)` and `hasattr(a.b, "c")` as if they were `a.b.c`."""
    found: list[Instruction] = []
    is_target, depth = False, 0
    for each in dis.get_instructions(code):
        is_target = is_target or each.is_jump_target
        depth += dis.stack_effect(each.opcode, each.arg, jump=False)
        if each.opname not in _FILLERS:
            found.append(Instruction(each.opname, each.argval, is_target, depth))
            is_target = False
    for at, call in enumerate(found):
        if call[:2] in (("LOAD_GLOBAL", "getattr"), ("LOAD_GLOBAL", "hasattr")) and (name := _constant_name(found, at)):
            found[at], found[name] = call._replace(opname="NOP"), found[name]._replace(opname="LOAD_ATTR")
    return found


def _constant_name(found: list[Instruction], start: int) -> int | None:
    """Where the second argument of a call is, if it is a constant string after a variable and its attributes."""
    at = next((x for x in range(start + 2, len(found)) if found[x].opname != "LOAD_ATTR"), start)
    if not (_is_variable(found[start + 1]) and found[at].opname == "LOAD_CONST" and type(found[at].argval) is str):
        return None
    # Whatever builds a longer name from it leaves the stack as deep, whereas the call leaves it shallower.
    end = next((x for x in range(at + 1, len(found)) if found[x].depth <= found[at].depth), at)
    is_straight = not any(each.is_jump_target or "JUMP" in each.opname for each in found[start + 1 : end + 1])
    return at if is_straight and found[end].opname == "CALL" and found[end].depth < found[start].depth else None


def _names(instruction: Instruction) -> tuple[str, ...]:
    """From Python 3.13, one instruction may load or store two variables."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


@functools.lru_cache(maxsize=8192)
def reads_of(code: CodeType) -> Reads:
    instructions = _instructions(code)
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
        elif _is_variable(each):
            runs += [(each.opname in _GLOBALS, name, []) for name in _names(each)]
            attributes = runs[-1][2]
        else:
            # `name in sys.modules`, as einops asks, reads none of the modules; some of them could not be watched.
            is_test = each.opname == "CONTAINS_OP" and attributes is not None and not each.is_jump_target
            if is_test and runs[-1] == (True, "sys", ["modules"]):
                runs[-1][2].clear()
            attributes = None
            if each.opname == "LOAD_SUPER_ATTR":
                loose.add(each.argval)
            elif each.opname == "IMPORT_NAME":
                imports |= {each.argval, each.argval.partition(".")[0]}
    if "super" in code.co_names and code.co_argcount:  # which takes the first argument unseen
        runs.append((False, code.co_varnames[0], []))
    named = [each.argval for each in instructions if each.opname in _GLOBALS | _ATTRIBUTES]
    if is_reflective := not _REFLECTIVE.isdisjoint([*named, *[each.opname for each in instructions]]):
        loose |= {each for each in code.co_consts if isinstance(each, str) and each.isidentifier()}
    chains = frozenset([Chain(is_global, name, tuple(found)) for is_global, name, found in runs])
    following = {name for chain in chains for name in chain.attributes[1:]}
    following |= {each.argval for each in instructions if each.opname == "IMPORT_FROM"}
    return Reads(chains, frozenset(loose), frozenset(loose | following), frozenset(imports), is_reflective)
