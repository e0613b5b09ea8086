"""Warm-up manifests: operator calls as JSON, with metadata for tensors. Every later release must read them.

docs/cli.md has the format.
"""

from __future__ import annotations

import json
import math
import os
from typing import Any, NamedTuple

from jittensor.cli.errors import CommandError
from jittensor.core import devices, dtypes
from jittensor.core.shapes import dense_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import table
from jittensor.dispatch.conversions import INTEGER_TYPES, default_of
from jittensor.dispatch.operators import Operator
from jittensor.schema.signature import Type
from jittensor.version import __version__

FORMAT = "jittensor warm-up manifest"
VERSION = 1
MAX_BYTES = 16 << 20

Record = dict[str, Any]
_CONSTANTS: dict[str, dict[str, Any]] = {
    "ScalarType": dtypes.BY_NAME,
    "Layout": {name: value for name, value in vars(devices).items() if isinstance(value, devices.layout)},
    "MemoryFormat": {name: value for name, value in vars(devices).items() if isinstance(value, devices.memory_format)},
}
_PLAIN = {**dict.fromkeys(INTEGER_TYPES, int), "bool": bool, "SymBool": bool, "str": str}


class Call(NamedTuple):
    """A call of an operator, with a `Spec` for each tensor."""

    operator: Operator
    arguments: tuple[Any, ...]
    default_dtype: dtypes.dtype


def encode(call: Call) -> Record:
    pairs = zip(call.operator.schema.arguments, call.arguments, strict=True)
    arguments = {each.name: None if each.type.base == "Generator" else _encode(value) for each, value in pairs}
    return {"op": call.operator.name, "default_dtype": call.default_dtype.name, "args": arguments}


def _encode(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, Spec):
        tensor = {"dtype": value.dtype.name, "shape": list(value.shape)}
        if value.strides != dense_strides(value.shape):
            tensor["strides"] = list(value.strides)
        return tensor if value.device is devices.CPU else {**tensor, "device": str(value.device)}
    if isinstance(value, dtypes.dtype | devices.layout | devices.memory_format):
        return value.name
    if isinstance(value, complex):
        return {"real": _encode(value.real), "imag": _encode(value.imag)}
    if isinstance(value, devices.device) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def decode(record: Record) -> Call:
    """The call that a record from `read` stands for. Raises if this release cannot make it."""
    operator = table.operator(record["op"])
    given = dict(record["args"])
    arguments = []
    for argument in operator.schema.arguments:
        if argument.name not in given and argument.default is None:
            raise ValueError(f"the argument {argument.name} is missing")
        try:
            value = _decode(given.pop(argument.name), argument.type) if argument.name in given else default_of(argument)
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise ValueError(f"the argument {argument.name} is not a valid {argument.type}") from None
        arguments.append(value)
    if given:
        raise ValueError(f"there is no argument {next(iter(given))!r}")
    if (default_dtype := dtypes.BY_NAME.get(record["default_dtype"])) is None:
        raise ValueError(f"there is no dtype {record['default_dtype']!r}")
    return Call(operator, tuple(arguments), default_dtype)


def _exactly(cls: Any, value: Any) -> Any:
    if value.__class__ is not cls or (isinstance(value, int) and not -(1 << 63) <= value < 1 << 64):
        raise TypeError
    return value


def _decode(value: Any, type: Type) -> Any:
    if value is None and (type.optional or type.base == "Generator"):
        return None
    if type.element is not None:
        return tuple([_decode(item, type.element) for item in _exactly(list, value)])
    if type.base == "Tensor":
        sizes = Type("int", ("[]",))
        strides = _decode(value["strides"], sizes) if "strides" in _exactly(dict, value) else None
        device = _decode(value.get("device", "cpu"), Type("Device"))
        return Spec.of(_decode(value["shape"], sizes), dtypes.BY_NAME[value["dtype"]], device, strides)
    if type.base == "Device":
        return devices.device(_exactly(str, value))
    if type.base == "Scalar" and isinstance(value, dict):
        return complex(_real(value["real"]), _real(value["imag"]))
    if type.base == "Scalar" and isinstance(value, int):
        return _exactly(value.__class__, value)
    if type.base in ("Scalar", "float"):
        return _real(value)
    return _CONSTANTS[type.base][value] if type.base in _CONSTANTS else _exactly(_PLAIN[type.base], value)


def _real(value: Any) -> float:
    return float(value if isinstance(value, float) or value in ("inf", "-inf", "nan") else _exactly(int, value))


def write(path: str, calls: list[Call]) -> None:
    """Replace the file in one step. Calls are sorted, one to a line, so that manifests compare well."""
    lines = ",\n".join(sorted({json.dumps(encode(call), allow_nan=False) for call in calls}))
    header = json.dumps({"format": FORMAT, "version": VERSION, "written_by": __version__})
    text = f'{header[:-1]}, "calls": [\n{lines}\n]}}\n'
    if len(text) > MAX_BYTES:
        raise CommandError(f"{path}: the manifest would be larger than {MAX_BYTES >> 20} MiB")
    partial = f"{path}.{os.getpid()}.partial"
    try:
        with open(partial, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)


def read(path: str) -> list[Record]:
    """The records of a manifest, for `decode`."""
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise CommandError(f"{path}: a manifest can have at most {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(content)
    except ValueError as error:
        raise CommandError(f"{path}: not a manifest: invalid JSON: {error}") from None
    except RecursionError:
        raise CommandError(f"{path}: not a manifest: it is nested too deeply") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CommandError(f"{path}: not a manifest; `jittensor warm SCRIPT` writes one")
    version, records = document.get("version"), document.get("calls")
    if version.__class__ is not int or version != VERSION:
        raise CommandError(
            f"{path}: the manifest has version {version!r:.40}, but jittensor {__version__} reads only {VERSION}; "
            "upgrade jittensor, or record the script again"
        )
    if not isinstance(records, list):
        raise CommandError(f'{path}: "calls" must be a list')
    for number, record in enumerate(records, 1):
        for field, cls in (("op", str), ("default_dtype", str), ("args", dict)):
            if not (isinstance(record, dict) and isinstance(record.get(field), cls)):
                raise CommandError(f'{path}: call {number} has no valid "{field}"')
    return records
