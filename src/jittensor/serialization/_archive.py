"""PyTorch's zip container: in one folder, a pickle and a record for each storage, whose bytes are aligned."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from jittensor.core.memory import ALIGNMENT
from jittensor.core.storage import UntypedStorage, read_bytes
from jittensor.serialization._files import DamagedFileError, Sink, Source, fill, pieces

MAGIC = b"PK\x03\x04"
# PyTorch compresses nothing, but it reads an archive that was zipped again.
MAX_EXPANSION, FREE_EXPANSION = 100, 64 << 20
# The magic, and the lengths of the name and of the extra fields.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_FIELD_HEADER = struct.Struct("<2sH")
_ZIP64_FIELD = 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, ValueError, OverflowError)


def write(sink: Sink, pickled: bytes, storages: Sequence[UntypedStorage], has_byteorder: bool) -> None:
    # PyTorch's record `.format_version` is left out: it promises headers of the lengths that its own writer makes.
    with zipfile.ZipFile(sink, "w") as archive:  # type: ignore[call-overload]

        def add(name: str, length: int, data: Iterable[Any]) -> None:
            info, is_large = zipfile.ZipInfo(f"archive/{name}"), length >= 1 << 30
            header = _LOCAL_HEADER.size + len(info.filename) + _FIELD_HEADER.size + _ZIP64_FIELD * is_large
            padding = -(sink.tell() + header) % ALIGNMENT
            info.extra = _FIELD_HEADER.pack(b"FB", padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=is_large) as record:
                for piece in data:
                    record.write(piece)
            info.extra = b""  # the directory needs no padding

        add("data.pkl", len(pickled), [pickled])
        if has_byteorder:
            add("byteorder", 6, [b"little"])
        for key, storage in enumerate(storages):
            add(f"data/{key}", storage.length, pieces(storage.cpu()))
        add("version", 2, [b"3\n"])


class Archive:
    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            self.zip = zipfile.ZipFile(source.file)
        except _ZIP_ERRORS as error:
            raise DamagedFileError(f"its zip directory cannot be read ({error})") from error
        entries = [each for each in self.zip.infolist() if not each.filename.endswith("/")]
        folder = entries[0].filename.partition("/")[0] + "/" if entries else ""
        self.records = {each.filename.removeprefix(folder): each for each in entries}
        if len(self.records) < len(entries) or sum([each.compress_size for each in entries]) > source.end:
            raise DamagedFileError("its records are repeated, overlap or are longer than the file")
        if sum([each.file_size for each in entries]) > MAX_EXPANSION * source.end + FREE_EXPANSION:
            raise DamagedFileError(f"its records would expand to more than {MAX_EXPANSION} times its size")
        if "constants.pkl" in self.records:
            raise RuntimeError("load: the file is a TorchScript archive, which is not supported; save a state dict")
        if "byteorder" in self.records and self.read("byteorder") != b"little":
            raise RuntimeError("load: only little-endian checkpoints are supported")

    def _record(self, name: str) -> zipfile.ZipInfo:
        if name not in self.records:
            raise DamagedFileError(f"it has no record {name[:80]!r}")
        return self.records[name]

    def length(self, key: str) -> int:
        return self._record(f"data/{key}").file_size

    def storage(self, key: str) -> UntypedStorage:
        return self._contents(f"data/{key}")

    def pickled(self) -> bytes:
        return self.read("data.pkl")

    def read(self, name: str) -> bytes:
        storage = self._contents(name)
        return read_bytes(storage, 0, storage.length)

    def _contents(self, name: str) -> UntypedStorage:
        info = self._record(name)
        self.source.check(info.header_offset, _LOCAL_HEADER.size)
        self.source.seek(info.header_offset)
        magic, *lengths = _LOCAL_HEADER.unpack(self.source.read(_LOCAL_HEADER.size))
        is_stored = info.compress_type == zipfile.ZIP_STORED and info.file_size == info.compress_size
        is_encrypted = info.flag_bits & 1
        if magic != MAGIC or is_encrypted or not (is_stored or info.compress_type == zipfile.ZIP_DEFLATED):
            raise DamagedFileError(f"the header of the record {name!r} is wrong")
        if is_stored:
            return self.source.storage(info.header_offset + _LOCAL_HEADER.size + sum(lengths), info.file_size, info.CRC)
        try:
            with self.zip.open(info) as record:
                return fill(UntypedStorage(info.file_size), record)
        except _ZIP_ERRORS as error:
            raise DamagedFileError(f"the record {name!r} cannot be expanded ({error})") from error
