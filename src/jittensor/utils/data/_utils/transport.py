"""Messages between processes: a pickle on a socket, and its bulk in a nameless file in memory that the receiver maps.

The system frees such a file with its last user, so no way of dying can leak one.
"""

from __future__ import annotations

import ctypes
import io
import mmap
import os
import pickle
import socket
import struct
import tempfile
from collections.abc import Sequence
from functools import cached_property
from multiprocessing.reduction import ForkingPickler
from typing import IO, Any, NamedTuple

from jittensor.core import devices
from jittensor.core.storage import UntypedStorage, borrow
from jittensor.core.tensor import Tensor

# Smaller storages are copied: a mapping would cost more, and a process may have only some 65,000.
MAPPED_BYTES = 256 << 10
# A longer pickle goes into the file, so that it cannot fill the socket and make its sender wait.
_INLINE_BYTES = 32 << 10
_EVERY_PAGE = getattr(mmap, "MAP_POPULATE", 0)  # one call is cheaper than a fault for each page
_HEADER = struct.Struct("qq")  # the pickle's offset in the file, or -1 if it follows; and its length

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


class _Mapping:
    """Unlike an `mmap.mmap` it holds no descriptor, so a program can keep thousands of batches."""

    length = 0

    def __init__(self, file: IO[bytes], offset: int, length: int, flags: int) -> None:
        flags |= mmap.MAP_SHARED
        self.address = _libc.mmap(None, length, mmap.PROT_READ | mmap.PROT_WRITE, flags, file.fileno(), offset)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), f"DataLoader: cannot map {length:,} bytes of shared memory")
        self.length, self.unmap = length, _libc.munmap

    def __del__(self) -> None:
        if self.length:
            self.unmap(self.address, self.length)


def _mapped(file: IO[bytes], offset: int, length: int, flags: int = _EVERY_PAGE) -> UntypedStorage:
    mapping = _Mapping(file, offset, length, flags)
    return borrow(mapping.address, length, mapping)


def _bytes_at(address: int, length: int) -> Any:
    return (ctypes.c_char * length).from_address(address)


class Parcel:
    """The file of one outgoing message. It is made when first needed."""

    def __init__(self) -> None:
        self.size = 0
        self.placed: dict[UntypedStorage, int] = {}

    @cached_property
    def file(self) -> IO[bytes]:
        return open(os.memfd_create("batch"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()

    def write(self, *pieces: Any) -> int:
        """Add the pieces end to end, from the start of a page, and return that offset."""
        offset = self.file.seek(self.size + -self.size % mmap.ALLOCATIONGRANULARITY)
        self.file.writelines(pieces)
        self.file.flush()
        self.size = self.file.tell()
        return offset

    def joined(self, tensors: Sequence[Tensor]) -> UntypedStorage:
        """The elements of contiguous tensors, in memory that reaches the receiver without another copy."""
        offset = self.write(*[_bytes_at(each._storage.address + each._offset, each.nbytes) for each in tensors])
        storage = _mapped(self.file, offset, self.size - offset, flags=0)
        self.placed[storage] = offset
        return storage

    def pickled(self, value: Any) -> bytes:
        buffer = io.BytesIO()
        _Pickler(buffer, self).dump(value)
        return buffer.getvalue()

    def close(self) -> None:
        if self.size:
            self.file.close()


class _Pickler(ForkingPickler):
    def __init__(self, buffer: IO[bytes], parcel: Parcel) -> None:
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self.parcel = parcel

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, UntypedStorage) and value.device is devices.CPU and value.length >= MAPPED_BYTES:
            offset = self.parcel.placed.get(value)
            if offset is None:
                offset = self.parcel.write(_bytes_at(value.address, value.length))
            return _mapped, (offset, value.length)
        if type(value) is Tensor and not value._spec.prefix and value._storage.length > 2 * value.nbytes + 4096:
            # A sample that views a whole dataset must not bring all of it along.
            compact = value.detach().clone().requires_grad_(value.requires_grad)
            compact.__dict__.update(value.__dict__)
            return compact.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    file: Any

    def find_class(self, module: str, name: str) -> Any:
        found, file = super().find_class(module, name), self.file
        return (lambda offset, length: _mapped(file, offset, length)) if found is _mapped else found


class Message(NamedTuple):
    pickled: bytes
    file: IO[bytes] | None

    def open(self) -> Any:
        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.file = self.file
        try:
            return unpickler.load()
        finally:
            self.close()

    def close(self) -> None:
        if self.file is not None:
            self.file.close()


def send(channel: socket.socket, pickled: bytes, parcel: Parcel) -> None:
    """Send what `parcel.pickled` gave, and close the parcel."""
    try:
        offset = parcel.write(pickled) if len(pickled) > _INLINE_BYTES else -1
        data = _HEADER.pack(offset, len(pickled)) + (pickled if offset < 0 else b"")
        sent = socket.send_fds(channel, [data], [parcel.file.fileno()]) if parcel.size else 0
        if sent < len(data):
            channel.sendall(data[sent:])
    finally:
        parcel.close()


def _completed(channel: socket.socket, data: bytes, length: int) -> bytes:
    while len(data) < length:
        if not (more := channel.recv(length - len(data))):
            raise EOFError
        data += more
    return data


def receive(channel: socket.socket) -> Message:
    """The next message; `EOFError` if the other end has gone."""
    header, descriptors, flags, _ = socket.recv_fds(channel, _HEADER.size, 1)
    if flags & socket.MSG_CTRUNC:
        raise RuntimeError("DataLoader: too many files are open to receive a batch")
    file = open(descriptors[0], "r+b") if descriptors else None  # noqa: SIM115 (the message closes it)
    offset, length = _HEADER.unpack(_completed(channel, header, _HEADER.size))
    if file is None or offset < 0:
        return Message(_completed(channel, b"", length), file)
    file.seek(offset)
    return Message(file.read(length), file)


class Luggage:
    """An argument for a new process. Unless that is forked, it arrives as a function that unpickles the value.

    `multiprocessing` itself would wait for ever to write a large argument to a process that died while starting.
    """

    def __init__(self, value: Any) -> None:
        self.value, self.parcel = value, Parcel()

    def __call__(self) -> Any:
        return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        pickled = self.parcel.pickled(self.value)
        offset = self.parcel.write(pickled)
        return _claim, (DupFd(self.parcel.file.fileno()), offset, len(pickled))


def _claim(descriptor: Any, offset: int, length: int) -> Any:
    file = open(descriptor.detach(), "r+b")  # noqa: SIM115 (the message closes it)
    file.seek(offset)
    return Message(file.read(length), file).open
