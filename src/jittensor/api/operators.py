"""Tensor methods from the declarations, and Python's operators on top of them."""

from __future__ import annotations

from typing import Any

from jittensor.api.construction import tensor
from jittensor.api.numpy_exchange import is_array
from jittensor.core import devices, dtypes
from jittensor.core.extend import add_member, method, setter
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, catalog
from jittensor.dispatch.binding import bind_function, bind_operator

# Operators that a tensor offers as properties.
PROPERTIES = {"T": "numpy_T", "H": "matrix_H", "mT": "mT", "mH": "mH", "real": "real", "imag": "imag"}
# Declared as ATen declares them, but PyTorch offers them only through `ops.aten`.
_NOT_OFFERED = {
    "fake_quantize_per_tensor_affine_cachemask", "fake_quantize_per_channel_affine_cachemask",
    "alias", "slice", "numpy_T", "matrix_H", "mT", "mH", "index", "_local_scalar_dense", "_to_copy", "copy", "size",
    "stride", "_pin_memory", "unique_dim", "unique_dim_consecutive", "copy_sparse_to_sparse_",
}  # fmt: skip

_ARITHMETIC = {
    "add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "floordiv": "floor_divide", "mod": "remainder",
    "pow": "pow", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}  # fmt: skip
_REFLECTED_AS = {"add": "add", "mul": "mul", "sub": "rsub"}


def offered(variant: str, python_module: str | None = None) -> list[str]:
    """The names of the operators that are public as a `function` of a module, or as a `method`."""
    return [
        name
        for name, overloads in catalog.entries().items()
        if not ("::" in name or name.endswith("_backward") or name in _NOT_OFFERED)
        and any(
            variant in entry.variants and (variant == "method" or entry.python_module == python_module)
            for entry in overloads.values()
            if not entry.overload.endswith("out")
        )
    ]


def _from_array(value: Any) -> Tensor | None:
    """NumPy computes `tensor + array` itself, but leaves comparisons and `array + tensor` to the tensor."""
    return tensor(value, device=devices.CPU) if is_array(value) else None


def _install() -> None:
    for name in offered("method"):
        if not hasattr(Tensor, name):
            add_member(name, bind_function(name, "method"))
    for name, operator in PROPERTIES.items():
        add_member(name, property(bind_function(operator)))
    for symbol, name in _ARITHMETIC.items():
        add_member(f"__{symbol}__", bind_operator(name))
        add_member(f"__i{symbol}__", bind_operator(name + "_"))
        reflected = bind_operator(_REFLECTED_AS.get(symbol, name), symbol not in _REFLECTED_AS, _from_array)
        add_member(f"__r{symbol}__", reflected)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        add_member(f"__{name}__", bind_operator(name, coerce=_from_array))
    add_member("__matmul__", bind_operator("matmul"))
    add_member("__rmatmul__", bind_operator("matmul", True, _from_array))
    add_member("__hash__", object.__hash__)
    for symbol, name in {"neg": "neg", "abs": "abs", "invert": "bitwise_not", "bool": "is_nonzero"}.items():
        add_member(f"__{symbol}__", bind_function(name))


_install()
_divide_into = bind_operator("div", True, _from_array)


@method
def __rtruediv__(self: Tensor, other: Any, **unknown: Any) -> Tensor:
    if not unknown and (other.__class__ is float or other.__class__ is int):
        return aten.reciprocal(self) if other == 1 else aten.reciprocal(self) * other
    return _divide_into(self, other, **unknown)


add_member("__rdiv__", __rtruediv__)
add_member("__div__", Tensor.__truediv__)


@setter("real")
def _set_real(self: Tensor, value: Tensor | complex) -> None:
    self.real[...] = value


@setter("imag")
def _set_imag(self: Tensor, value: Tensor | complex) -> None:
    self.imag[...] = value


@method
def __pos__(self: Tensor) -> Tensor:
    if self.dtype is dtypes.bool:
        raise RuntimeError("positive: the + operator is not supported on a bool tensor")
    return self


@method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool(aten.any(aten.eq(self, element)))
