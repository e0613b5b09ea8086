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
        return self if self.is_complex else {float16: complex32, float64: complex128}.get(self, complex64)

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
# Every kernel takes the types above, as far as their category allows.
ORDINARY = dict(BY_NAME)

complex32 = dtype("complex32", 4, COMPLEX)
float8_e4m3fn = dtype("float8_e4m3fn", 1, FLOATING)
float8_e4m3fnuz = dtype("float8_e4m3fnuz", 1, FLOATING)
float8_e5m2 = dtype("float8_e5m2", 1, FLOATING)
float8_e5m2fnuz = dtype("float8_e5m2fnuz", 1, FLOATING)
float8_e8m0fnu = dtype("float8_e8m0fnu", 1, FLOATING, is_signed=False)
FLOAT8 = (float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu)
# Only some families take these: see `dispatch/planning.py`.
LIMITED = frozenset((complex32, *FLOAT8))

# The types of quantized tensors, which no kernel sees, and those of their integers.
qint8 = dtype("qint8", 1, INTEGER)
quint8 = dtype("quint8", 1, INTEGER, is_signed=False)
qint32 = dtype("qint32", 4, INTEGER)
QUANTIZED = {qint8: int8, quint8: uint8, qint32: int32}

# The bits of the fraction, the bias of the exponent, and the largest finite number.
FLOAT_FORMATS = {
    float16: (10, 15, 65504.0),
    bfloat16: (7, 127, (2 - 2.0**-7) * 2.0**127),
    float32: (23, 127, (2 - 2.0**-23) * 2.0**127),
    float64: (52, 1023, (2 - 2.0**-52) * 2.0**1023),
    float8_e4m3fn: (3, 7, 448.0),
    float8_e4m3fnuz: (3, 8, 240.0),
    float8_e5m2: (2, 15, 57344.0),
    float8_e5m2fnuz: (2, 16, 57344.0),
    float8_e8m0fnu: (0, 127, 2.0**127),
}

ALIASES = {
    "short": int16, "int": int32, "long": int64, "half": float16, "float": float32, "double": float64,
    "chalf": complex32, "cfloat": complex64, "cdouble": complex128,
}  # fmt: skip
# Kernels that only move data take one of these, so that they compile once for each element size.
BITS_OF_SIZE = {1: uint8, 2: int16, 4: int32, 8: int64, 16: complex128}


def integer_range(of: dtype) -> tuple[int, int]:
    """The least and greatest value of bool or an integer type."""
    bits = 1 if of is bool else 8 * of.itemsize
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if of.is_signed else (0, (1 << bits) - 1)


def compute_type(of: dtype) -> dtype:
    """The type in which kernels do arithmetic on elements of a type."""
    if of is complex32:
        return complex64
    return int64 if of.category == INTEGER else float32 if of.is_floating_point and of.itemsize < 4 else of
