"""The words of the kernel language that users' kernels may rely on. See docs/custom-operators.md."""

from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    fma,
    lanes,
    like,
    report,
    splat,
    vload,
    vload_first,
    vstore,
    vstore_first,
    vsum,
    where,
)

__all__ = [
    "In", "Out", "cast", "fma", "lanes", "like", "report", "splat", "vload", "vload_first", "vstore", "vstore_first",
    "vsum", "where",
]  # fmt: skip
