"""Comparing tensors, numbers, and containers of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from jittensor.api.construction import as_tensor
from jittensor.api.numpy_exchange import is_array
from jittensor.core import devices, dtypes
from jittensor.core.promotion import NUMBER_TYPES, promote_types
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.conversions import number_class

# Relative and absolute, by the dtype of the real part. Other dtypes must be equal.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5), dtypes.bfloat16: (1.6e-2, 1e-5), dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}  # fmt: skip


def _pairs(actual: Any, expected: Any, place: str) -> Iterator[tuple[Any, Any, str]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys{place} differ: {sorted(map(repr, actual.keys() ^ expected.keys()))}")
        keys: Any = actual.keys()
    elif all(isinstance(each, Sequence) and not isinstance(each, str) for each in (actual, expected)):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{place} differ: {len(actual)} != {len(expected)}")
        keys = range(len(actual))
    else:
        if actual is not None or expected is not None:
            yield actual, expected, place
        return
    for key in keys:
        yield from _pairs(actual[key], expected[key], f"{place or ' at '}[{key!r}]")


def _differing_attribute(actual: Tensor, expected: Tensor, checks: dict[str, bool]) -> str | None:
    for name in filter(checks.get, checks):
        values = [getattr(each, name) for each in (actual, expected)]
        if name == "stride":
            values = [None if each._spec.prefix else each.stride() for each in (actual, expected)]
        if values[0] != values[1]:
            return f"The values for attribute {name!r} do not match: {values[0]} != {values[1]}"
    return None


def _differing_values(actual: Tensor, expected: Tensor, given: tuple[Any, Any], equal_nan: bool) -> str | None:
    if actual.is_meta or expected.is_meta:
        return None
    plain = [each.dequantize() if each.is_quantized else each.detach().to_dense() for each in (actual, expected)]
    defaults = [_TOLERANCES.get(each.dtype.to_real(), (0, 0)) for each in plain]
    rtol, atol = map(max, *defaults) if given[0] is None else given
    common = promote_types(plain[0].dtype, plain[1].dtype)
    left, right = [each.to(devices.CPU, common).reshape(-1) for each in plain]
    wrong = ~aten.isclose(left, right, rtol, atol, equal_nan)
    if not (count := int(wrong.sum())):
        return None
    wide = dtypes.complex128 if common.is_complex else dtypes.float64
    gap = (left[wrong].to(wide) - right[wrong].to(wide)).abs().max().item()
    return (
        f"Tensor-likes are not {'close' if rtol or atol else 'equal'}!\n\nMismatched elements: {count} / {len(wrong)}\n"
        f"Greatest absolute difference: {gap} (rtol={rtol} and atol={atol} allowed)"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|`, with defaults by dtype."""
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    checks = {"shape": True, "layout": check_layout, "stride": check_stride, "device": check_device}
    for *pair, place in _pairs(actual, expected, ""):
        kinds = [number_class(type(each)) for each in pair]
        are_related = all(isinstance(each, Tensor) for each in pair) or all(map(is_array, pair))
        if not (all(kinds) or (are_related and (allow_subclasses or type(pair[0]) is type(pair[1])))):
            raise TypeError(f"assert_close: cannot compare {type(pair[0]).__name__} with {type(pair[1]).__name__}")
        left, right = [
            each if isinstance(each, Tensor) else as_tensor(each, NUMBER_TYPES[kind] if kind else None, devices.CPU)
            for each, kind in zip(pair, kinds, strict=True)
        ]
        problem = _differing_attribute(left, right, checks | {"dtype": check_dtype})
        if problem := problem or _differing_values(left, right, (rtol, atol), equal_nan):
            problem += place and f"\n\nThe failure occurred{place}"
            raise AssertionError(problem if msg is None else msg(problem) if callable(msg) else msg)
