"""Operators of your own: compiled from scalar functions or kernels, or opaque Python. See docs/custom-operators.md."""

from jittensor.library import language
from jittensor.library._checks import opcheck
from jittensor.library._custom import CustomOpDef, custom_op
from jittensor.library._kernels import kernel
from jittensor.library._pointwise import pointwise
from jittensor.library._registration import (
    Library,
    define,
    impl,
    register_autograd,
    register_fake,
    register_kernel,
    register_vmap,
)
from jittensor.library._schemas import infer_schema

__all__ = [
    "CustomOpDef", "Library", "custom_op", "define", "impl", "infer_schema", "kernel", "language", "opcheck",
    "pointwise", "register_autograd", "register_fake", "register_kernel", "register_vmap",
]  # fmt: skip
