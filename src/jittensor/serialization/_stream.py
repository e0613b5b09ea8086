"""PyTorch's older container: three small pickles, the object's, one of the storages' keys, and then their bytes."""

from __future__ import annotations

import pickle
import pickletools
from collections.abc import Iterable
from typing import Any

from jittensor.core import dtypes
from jittensor.core.storage import UntypedStorage
from jittensor.serialization._files import DamagedFileError, Sink, Source, pieces
from jittensor.serialization._guard import GuardedUnpickler, modern_name
from jittensor.serialization._names import STORAGE_DTYPES

_MAGIC, _VERSION = 0x1950A86A20F9469CFC6C, 1001
_SYSTEM = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}
_COUNT_BYTES = 8


def write(sink: Sink, pickled: bytes, storages: Iterable[tuple[UntypedStorage, dtypes.dtype]]) -> None:
    by_key = {str(key): each for key, each in enumerate(storages)}
    header = b"".join([pickle.dumps(each, 2) for each in (_MAGIC, _VERSION, _SYSTEM)])
    sink.write(header + pickled + pickle.dumps(list(by_key), 2))
    for storage, dtype in by_key.values():
        sink.write((storage.length // dtype.itemsize).to_bytes(_COUNT_BYTES, "little"))
        for piece in pieces(storage.cpu()):
            sink.write(piece)
    sink.flush()


def skim(file: Any) -> tuple[set[tuple[str, str]], dict[Any, dtypes.dtype]]:
    """Without running a pickle, the globals that it names and the dtype of each storage's key."""
    names, dtype_of = set(), {}
    memo: dict[int, Any] = {}
    recent: list[Any] = [None, None]  # a string, the pair of a global, or None, for each thing that was pushed
    try:
        for opcode, argument, _ in pickletools.genops(file):
            given: Any = argument
            if opcode.name.endswith(("PUT", "MEMOIZE")):
                memo[len(memo) if given is None else given] = recent[-1]
            elif opcode.name.endswith("GET"):
                recent.append(memo.get(given))
            elif opcode.name in ("GLOBAL", "INST", "STACK_GLOBAL"):
                module, name = recent[-2:] if given is None else given.split(" ", 1)
                recent.append(modern_name(str(module), str(name)))
                names.add(recent[-1])
            elif opcode.name == "BINPERSID":
                for kind, key in zip(recent[-12:], recent[-12:][1:], strict=False):
                    if isinstance(kind, tuple) and kind[1] in STORAGE_DTYPES:
                        dtype_of[key] = STORAGE_DTYPES[kind[1]]
                recent = [None, None]
            elif opcode.name != "FRAME":
                recent.append(given if isinstance(given, str) else None)
    except ValueError as error:
        raise DamagedFileError(f"its pickle cannot be read ({error})") from error
    return names, dtype_of


class Stream:
    """The storages are found first, so that a tensor has its data when it is rebuilt and can be checked."""

    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            is_checkpoint = self._plain_pickle() == _MAGIC and self._plain_pickle() == _VERSION
        except pickle.UnpicklingError:
            is_checkpoint = False
        if not is_checkpoint:
            raise DamagedFileError("load: the file is not a checkpoint: it begins as neither of PyTorch's formats does")
        self._plain_pickle()  # describes the writer's machine; the data is little-endian on all
        start = source.tell()
        dtype_of = skim(source)[1]
        self.span = start, source.tell() - start
        keys = self._plain_pickle()
        if not isinstance(keys, list) or not all(isinstance(key, str) and key in dtype_of for key in keys):
            raise DamagedFileError("its list of storages does not match its tensors")
        self.records: dict[str, tuple[int, int]] = {}
        self.end = source.tell()
        for key in keys:
            source.seek(self.end)
            length = int.from_bytes(source.read(_COUNT_BYTES), "little") * dtype_of[key].itemsize
            self.records[key] = self.end + _COUNT_BYTES, length
            source.check(*self.records[key])
            self.end += _COUNT_BYTES + length

    def _plain_pickle(self) -> Any:
        return GuardedUnpickler(self.source, 0, encoding="utf-8").load()

    def length(self, key: str) -> int:
        if key not in self.records:
            raise DamagedFileError(f"it has no storage {key[:80]!r}")
        return self.records[key][1]

    def storage(self, key: str) -> UntypedStorage:
        return self.source.storage(*self.records[key])

    def pickled(self) -> bytes:
        self.source.seek(self.span[0])
        return self.source.read(self.span[1])
