"""safetensors files. The library writes them, and reads and checks their headers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, check_in_storage, on_storage
from jittensor.serialization._files import DamagedFileError, Source, is_special, replacing
from jittensor.serialization._locations import placed

_DTYPES = {
    "BOOL": dtypes.bool, "U8": dtypes.uint8, "U16": dtypes.uint16, "U32": dtypes.uint32, "U64": dtypes.uint64,
    "I8": dtypes.int8, "I16": dtypes.int16, "I32": dtypes.int32, "I64": dtypes.int64, "F16": dtypes.float16,
    "BF16": dtypes.bfloat16, "F32": dtypes.float32, "F64": dtypes.float64, "C64": dtypes.complex64,
    "F8_E4M3": dtypes.float8_e4m3fn, "F8_E4M3FNUZ": dtypes.float8_e4m3fnuz, "F8_E5M2": dtypes.float8_e5m2,
    "F8_E5M2FNUZ": dtypes.float8_e5m2fnuz, "F8_E8M0": dtypes.float8_e8m0fnu,
}  # fmt: skip
_LENGTH_BYTES = 8


def _packed(name: str, tensor: Any) -> Tensor:
    if not isinstance(name, str) or not isinstance(tensor, Tensor):
        raise TypeError(f"save_safetensors: expected names and tensors, got {name!r} and a {type(tensor).__name__}")
    if name == "__metadata__" or tensor._spec.prefix or tensor.is_meta or tensor.dtype not in _DTYPES.values():
        raise ValueError(f"save_safetensors: the format cannot hold {name!r}, which is {tensor._spec}")
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()


def save_safetensors(
    tensors: Mapping[str, Tensor], filename: str | os.PathLike[str], metadata: dict[str, str] | None = None
) -> None:
    """Write dense tensors by name. Each is written in full, even if it shares memory. The file is replaced whole."""
    import safetensors

    if is_special(path := os.fsdecode(filename)):
        raise ValueError(f"save_safetensors: {path} is not a regular file")
    packed = {name: _packed(name, tensor) for name, tensor in tensors.items()}
    described = {
        name: safetensors.TensorSpec(
            dtype=each.dtype.name, shape=each._spec.shape, data_ptr=each._storage.address + each._offset,
            data_len=each.nbytes,
        )
        for name, each in packed.items()
    }  # fmt: skip
    with replacing("save_safetensors", path) as draft:
        try:
            safetensors.serialize_file(described, draft, metadata)
        except safetensors.SafetensorError as error:
            # The library has one class for every failure, and gives the system's number only in its text.
            if found := re.search(r"\(os error (\d+)\)", str(error)):
                raise OSError(int(found[1]), os.strerror(int(found[1])), path) from error
            raise


def load_safetensors(filename: str | os.PathLike[str], device: Any = "cpu") -> dict[str, Tensor]:
    """The tensors of a safetensors file, by name. `device` may be anything that `load` takes as `map_location`."""
    import safetensors

    with open(filename, "rb") as file:
        try:
            with safetensors.safe_open(filename, "numpy") as header:
                entries = {name: header.get_slice(name) for name in header.offset_keys()}
        except safetensors.SafetensorError as error:
            raise DamagedFileError(str(error)) from error
        if not os.path.samestat(os.fstat(file.fileno()), os.stat(filename)):
            raise RuntimeError("load_safetensors: the file was replaced while it was being opened")
        # The library hands out only what NumPy has dtypes for. It has checked that the tensors follow one another.
        source, tensors = Source(file), {}
        offset = _LENGTH_BYTES + int.from_bytes(source.read(_LENGTH_BYTES), "little")
        for name, entry in entries.items():
            if entry.get_dtype() not in _DTYPES:
                raise NotImplementedError(f"load_safetensors: {name!r} has the unsupported dtype {entry.get_dtype()}")
            try:
                spec = Spec.of(entry.get_shape(), _DTYPES[entry.get_dtype()])
            except RuntimeError as error:
                raise DamagedFileError(f"{name[:80]!r} has an impossible shape ({error})") from error
            length = spec.numel * spec.dtype.itemsize
            storage = placed(partial(source.storage, offset, length), length, "cpu", device)
            check_in_storage(spec, 0, storage)
            tensors[name] = on_storage(spec.like(device=storage.device), storage)
            offset += length
    return dict(sorted(tensors.items()))
