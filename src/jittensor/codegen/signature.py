"""Splits a launch's arguments into what the compiler needs (a signature) and what the launch record holds."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Address, Const, Routine, Scratch, Status, Word
from jittensor.core import dtypes

# A signature is a tuple of nodes, each a tuple that starts with its kind:
#   ("int",) ("float",) ("table",) ("scratch", dtype) ("routine", parameters, returns): one word of the record each
#   ("address", dtype) ("word", dtype): one argument of the call each
#   ("status",) ("constant", value, identity) ("tuple", class, nodes)
Node = tuple[Any, ...]
Signature = tuple[Node, ...]

SCRATCH_ALIGNMENT = 64
_CONSTANTS = (bool, type(None), str, dtypes.dtype, FunctionType, BuiltinFunctionType)
_POINTER_ANNOTATION = re.compile(r"\b(In|Out|InOut|Any)\b")


class Gpu(NamedTuple):
    """What a CUDA kernel is compiled for."""

    architecture: int
    emulated: bool
    threads: int
    table_words: int  # the room for tables among its parameters


class Layout:
    """The run-time part of some arguments, in the order in which a walk over their signature meets it."""

    __slots__ = ("placeholders", "routines", "scratch_bytes", "scratches", "tables", "words")

    def __init__(self) -> None:
        self.words: list[int] = []
        self.placeholders: list[Address | Word] = []
        # Each of these is paired with the position of the word that will lead to it.
        self.tables: list[tuple[int, list[int]]] = []
        self.routines: list[tuple[int, Routine, Signature]] = []
        self.scratches: list[tuple[int, int]] = []  # with their lengths in bytes
        self.scratch_bytes = 0

    def describe(self, arguments: tuple[Any, ...]) -> Signature:
        return tuple([self._describe(argument) for argument in arguments])

    def _describe(self, argument: Any) -> Node:
        words = self.words
        if type(argument) is int:
            words.append(argument - (1 << 64) if 1 << 63 <= argument < 1 << 64 else argument)
            return ("int",)
        if isinstance(argument, Address):
            self.placeholders.append(argument)
            return ("address", argument.dtype)
        if isinstance(argument, Word):
            self.placeholders.append(argument)
            return ("word", dtypes.compute_type(argument.dtype))
        if isinstance(argument, list):
            self.tables.append((len(words), argument))
            words.append(0)
            return ("table",)
        if isinstance(argument, tuple):
            return ("tuple", type(argument) if hasattr(argument, "_fields") else tuple, self.describe(argument))
        if isinstance(argument, _CONSTANTS):
            return _constant(argument)
        if isinstance(argument, Const):
            return _constant(argument.value)
        if isinstance(argument, float):
            words.append(struct.unpack("q", struct.pack("d", argument))[0])
            return ("float",)
        if isinstance(argument, Scratch):
            if argument.count < 0:
                raise ValueError(f"launch: scratch memory cannot have {argument.count} elements")
            self.scratches.append((len(words), argument.count * argument.dtype.itemsize))
            words.append(self.scratch_bytes)
            self.scratch_bytes += -(-argument.count * argument.dtype.itemsize // SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT
            return ("scratch", argument.dtype)
        if isinstance(argument, Status):
            return ("status",)
        if isinstance(argument, Routine):
            signature = Layout().describe(argument.example_arguments)
            self.routines.append((len(words), argument, signature))
            words.append(0)
            return ("routine", run_time_parameters(signature), argument.returns)
        raise TypeError(f"launch: a kernel cannot take an argument of type {type(argument).__name__}")


def constant_identity(value: Any) -> Any:
    """Tells apart constants that compare equal (1, 1.0 and True; 0.0 and -0.0), and makes NaN equal itself."""
    # In a tuple, so that the number 1 is not taken for the string "1".
    return (repr(value),) if isinstance(value, int | float | complex) else value


def _constant(value: Any) -> Node:
    if isinstance(value, tuple):
        return ("tuple", type(value) if hasattr(value, "_fields") else tuple, tuple(map(_constant, value)))
    if not isinstance(value, (*_CONSTANTS, int, float, complex)):
        raise TypeError(f"launch: a {type(value).__name__} cannot be a compile-time constant")
    return ("constant", value, constant_identity(value))


def run_time_parameters(signature: Signature) -> Signature:
    """What a routine's caller passes: tuples flattened, constants left out, and all pointers alike."""
    found: list[Node] = []
    for node in signature:
        if node[0] == "tuple":
            found += run_time_parameters(node[2])
        elif node[0] in ("address", "scratch", "table"):
            found.append(("address", dtypes.uint8))
        elif node[0] != "constant":
            found.append(("word", dtypes.int64) if node[0] == "int" else node)
    return tuple(found)


def regions(owner: Callable[..., Any]) -> dict[str, str]:
    """The parameters of a function, or fields of a NamedTuple, whose pointers are all `In` or all `Out`."""
    found = {}
    for name, annotation in getattr(owner, "__annotations__", {}).items():
        words = {word.replace("InOut", "Out") for word in _POINTER_ANNOTATION.findall(str(annotation))}
        if words in ({"In"}, {"Out"}):
            found[name] = words.pop().lower()
    return found
