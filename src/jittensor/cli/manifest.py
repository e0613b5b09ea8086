"""Warm-up manifests: operator calls as JSON, with metadata for tensors. Every later release must read them.

docs/cli.md has the format.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from jittensor.cli.errors import CommandError, counted, note
from jittensor.core import devices, dtypes
from jittensor.core.shapes import dense_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import table
from jittensor.dispatch.conversions import INTEGER_TYPES, default_of
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.plan import Buffer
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
_FIELDS: dict[str, dict[str, Any]] = {
    "call": {"op": str, "default_dtype": str, "args": dict},
    "graph": {"default_dtype": str}
    | dict.fromkeys(("blocks", "inputs", "weights", "constants", "outputs", "saved", "calls"), list),
}


class Call(NamedTuple):
    """A call of an operator, with a `Spec` for each tensor."""

    operator: Operator
    arguments: tuple[Any, ...]
    default_dtype: dtypes.dtype


class Manifest(NamedTuple):
    calls: list[Record]
    graphs: list[Record]


def encode(call: Call) -> Record:
    pairs = zip(call.operator.schema.arguments, call.arguments, strict=True)
    arguments = {each.name: None if each.type.base == "Generator" else encode_value(value) for each, value in pairs}
    return {"op": call.operator.name, "default_dtype": call.default_dtype.name, "args": arguments}


def encode_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [encode_value(item) for item in value]
    if isinstance(value, Buffer):
        return {**encode_value(value.spec), "block": value.origin.position, "offset": value.offset}
    if isinstance(value, Spec):
        tensor = {"dtype": value.dtype.name, "shape": list(value.shape)}
        if value.strides != dense_strides(value.shape):
            tensor["strides"] = list(value.strides)
        return tensor if value.device is devices.CPU else {**tensor, "device": str(value.device)}
    if isinstance(value, dtypes.dtype | devices.layout | devices.memory_format):
        return value.name
    if isinstance(value, complex):
        return {"real": encode_value(value.real), "imag": encode_value(value.imag)}
    if isinstance(value, devices.device) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def decode(record: Record) -> Call:
    """The call that a record from `read` stands for. Raises if this release cannot make it."""
    if record["op"].rpartition("::")[0] not in ("", "jittensor"):
        raise ValueError("a program's own operator is compiled when it is first used, with whatever is fused into it")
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


def decode_value(value: Any, type: str) -> Any:
    return _decode(value, Type(type))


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


def _lines(texts: Iterable[str]) -> str:
    return "[\n" + ",\n".join(texts) + "\n]"


def _graph_text(graph: Record) -> str:
    header = json.dumps({name: value for name, value in graph.items() if name != "calls"})
    return f'{header[:-1]}, "calls": {_lines([json.dumps(each, allow_nan=False) for each in graph["calls"]])}}}'


def _graphs_field(graphs: list[Record], room: int) -> str:
    """As many as fit: a script may have run for hours, and the rest of its manifest is still of use."""
    texts, kept = dict.fromkeys(map(_graph_text, graphs)), []
    for text in texts:
        if len(text) + 32 <= room:  # with the field's name and the separators
            room -= len(text) + 2
            kept.append(text)
    if len(kept) < len(texts):
        note(f"left out {counted(len(texts) - len(kept), 'graph')}: a manifest has at most {MAX_BYTES >> 20} MiB")
    return f', "graphs": {_lines(sorted(kept))}' if kept else ""


def write(path: str, calls: list[Call], graphs: list[Record]) -> None:
    """Replace the file in one step. Calls are sorted, one to a line, so that manifests compare well."""
    lines = _lines(sorted({json.dumps(encode(call), allow_nan=False) for call in calls}))
    header = json.dumps({"format": FORMAT, "version": VERSION, "written_by": __version__})
    text = f'{header[:-1]}, "calls": {lines}'
    text += _graphs_field(graphs, MAX_BYTES - len(text)) + "}\n"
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


def read(path: str) -> Manifest:
    """The records of a manifest, for `decode` here and in `graphs`."""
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
    version = document.get("version")
    if version.__class__ is not int or version != VERSION:
        raise CommandError(
            f"{path}: the manifest has version {version!r:.40}, but jittensor {__version__} reads only {VERSION}; "
            "upgrade jittensor, or record the script again"
        )
    return Manifest(_checked(path, "call", document.get("calls")), _checked(path, "graph", document.get("graphs", [])))


def _checked(path: str, kind: str, records: Any) -> list[Record]:
    if not isinstance(records, list):
        raise CommandError(f'{path}: "{kind}s" must be a list')
    for number, record in enumerate(records, 1):
        for field, cls in _FIELDS[kind].items():
            if not (isinstance(record, dict) and isinstance(record.get(field), cls)):
                raise CommandError(f'{path}: {kind} {number} has no valid "{field}"')
    return records
