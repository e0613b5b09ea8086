"""Element types."""

from __future__ import annotations

import builtins

BY_NAME: dict[str, dtype] = {}
BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class dtype:
    """The type of a tensor's elements. There is one instance for each, so compare them with `is`."""

    __slots__ = ("category", "is_complex", "is_floating_point", "is_signed", "itemsize", "name")

    def __init__(self, name: str, itemsize: int, category: int, is_signed: builtins.bool = True) -> None:
        self.name = name
        self.itemsize = itemsize
        self.category = category
        self.is_signed = is_signed
        self.is_floating_point = category == FLOATING
        self.is_complex = category == COMPLEX
        BY_NAME[name] = self

    def to_real(self) -> dtype:
        """The type of each part of a complex type; any other type itself."""
        return BY_NAME[f"float{self.itemsize * 4}"] if self.is_complex else self

    def to_complex(self) -> dtype:
        """The narrowest complex type that holds this floating type."""
        if self.category < FLOATING:
            raise RuntimeError(f"to_complex: {self} has no complex counterpart")
        return self if self.is_complex else complex128 if self is float64 else complex64

    def __repr__(self) -> str:
        # PyTorch's own text, which programs parse and store.
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


bool = dtype("bool", 1, BOOLEAN, is_signed=False)
uint8 = dtype("uint8", 1, INTEGER, is_signed=False)
uint16 = dtype("uint16", 2, INTEGER, is_signed=False)
uint32 = dtype("uint32", 4, INTEGER, is_signed=False)
uint64 = dtype("uint64", 8, INTEGER, is_signed=False)
int8 = dtype("int8", 1, INTEGER)
int16 = dtype("int16", 2, INTEGER)
int32 = dtype("int32", 4, INTEGER)
int64 = dtype("int64", 8, INTEGER)
float16 = dtype("float16", 2, FLOATING)
bfloat16 = dtype("bfloat16", 2, FLOATING)
float32 = dtype("float32", 4, FLOATING)
float64 = dtype("float64", 8, FLOATING)
complex64 = dtype("complex64", 8, COMPLEX)
complex128 = dtype("complex128", 16, COMPLEX)

ALIASES = {
    "short": int16, "int": int32, "long": int64, "half": float16, "float": float32, "double": float64,
    "cfloat": complex64, "cdouble": complex128,
}  # fmt: skip
# Kernels that only move data take one of these, so that they compile once for each element size.
BITS_OF_SIZE = {1: uint8, 2: int16, 4: int32, 8: int64, 16: complex128}


def integer_range(of: dtype) -> tuple[int, int]:
    """The least and greatest value of bool or an integer type."""
    bits = 1 if of is bool else 8 * of.itemsize
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if of.is_signed else (0, (1 << bits) - 1)


def compute_type(of: dtype) -> dtype:
    """The type in which kernels do arithmetic on elements of a type."""
    return int64 if of.category == INTEGER else float32 if of.is_floating_point and of.itemsize < 4 else of
