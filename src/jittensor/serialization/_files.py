"""Bytes between files and storages: reads that stay in bounds, and writes that replace a file whole."""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import pickle
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from jittensor.core.storage import UntypedStorage, borrow

# A piece is still in the processor's cache when its checksum is taken.
_PIECE = 1 << 20
_LARGEST_ELEMENT = 16


class DamagedFileError(pickle.UnpicklingError, RuntimeError):
    """PyTorch raises either of the bases, according to where the damage is."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause if cause.startswith("load: ") else f"load: the file is truncated or damaged: {cause}")


def pieces(storage: UntypedStorage) -> Iterator[memoryview]:
    """Views of the bytes of a storage on the CPU, which keep it alive."""
    block: Any = (ctypes.c_char * storage.length).from_address(storage.address)
    block.storage = storage
    data = memoryview(block).cast("B") if storage.length else memoryview(b"")
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))


def fill(storage: UntypedStorage, file: Any, checksum: int = 0) -> UntypedStorage:
    """Read all of a storage. A `checksum` of 0 means that the writer took none."""
    found = 0
    for piece in pieces(storage):
        rest = piece
        while rest:
            if not (count := file.readinto(rest)):
                raise DamagedFileError("the data of a tensor ends early")
            rest = rest[count:]
        found = checksum and zlib.crc32(piece, found)
    if found != checksum:
        raise DamagedFileError("a record does not match its checksum")
    return storage


class Source:
    """A seekable file. No length that it states is believed before it is compared with the file's own."""

    def __init__(self, file: Any, is_mapped: bool = False) -> None:
        self.file, self.start = file, file.tell()
        file.seek(0, os.SEEK_END)
        self.end = file.tell()
        file.seek(self.start)
        self.mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if is_mapped and self.end else None
        self.readline, self.seek, self.tell = file.readline, file.seek, file.tell

    def check(self, offset: int, length: int) -> None:
        if not 0 <= offset <= offset + length <= self.end:
            raise DamagedFileError(f"it has {self.end:,} bytes, but refers to {length:,} at offset {offset:,}")

    def read(self, length: int) -> bytes:
        if length > _PIECE:
            self.check(self.file.tell(), length)
        return self.file.read(length)

    def storage(self, offset: int, length: int, checksum: int = 0) -> UntypedStorage:
        self.check(offset, length)
        if self.mapping is not None and length and not offset % _LARGEST_ELEMENT:
            first = ctypes.c_char.from_buffer(self.mapping, offset)
            return borrow(ctypes.addressof(first), length, first)
        self.file.seek(offset)
        return fill(UntypedStorage(length), self.file, checksum)


class Sink:
    """Anything with `write`. It counts from its first byte and never seeks, so a pipe or a compressor will do."""

    def __init__(self, file: Any) -> None:
        self.file, self.written = file, 0

    def write(self, data: Any) -> int:
        length = len(data)
        while (count := self.file.write(data)) and count < len(data):  # an unbuffered file may take only a part
            data = data[count:]
        self.written += length
        return length

    def tell(self) -> int:
        return self.written

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()


def is_special(path: str) -> bool:
    """Whether it is a device, a pipe or a folder, which must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(name: str, path: str) -> Iterator[str]:
    """A path to write. Once that has succeeded and is on the disk, it takes the place of `path` in one step."""
    if is_special(path):
        yield path
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder) or path.endswith(os.sep):
        raise RuntimeError(f"{name}: Parent directory {os.path.dirname(path) or folder} does not exist.")
    old = os.stat(target) if os.path.lexists(target) else None
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    draft = os.path.join(folder, f".{os.path.basename(target)[:40]}.{os.urandom(6).hex()}.tmp")
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666))
    try:
        mode = stat.S_IMODE((old or os.stat(draft)).st_mode)
        yield draft
        with open(draft, "rb") as file:
            if old:
                with suppress(OSError):  # only root may give a file away, and only a member may choose a group
                    os.fchown(file.fileno(), -1, old.st_gid)
                    os.fchown(file.fileno(), old.st_uid, -1)
            with suppress(OSError):  # some file systems have no modes
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise
