"""Storages that several processes can write. Each is a nameless file in memory, which goes with its last user."""

from __future__ import annotations

import ctypes
import mmap
import os
import tempfile
from multiprocessing import reduction
from typing import Any

from jittensor.core.memory import LIBC
from jittensor.core.storage import HostStorage, SharedMemory, UntypedStorage, borrow, swap_blocks, transfer, unshare

LIBC.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
LIBC.mmap.restype = ctypes.c_ssize_t
LIBC.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


class _File(SharedMemory):
    """Takes over a descriptor, and maps it. An `mmap.mmap` would hold a second one."""

    address = -1
    earlier: object = None

    def __init__(self, descriptor: int, length: int) -> None:
        self.descriptor, self.length, self.close, self.unmap = descriptor, max(length, 1), os.close, LIBC.munmap
        self.address = LIBC.mmap(None, self.length, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, descriptor, 0)
        if self.address == -1:
            raise RuntimeError(f"share_memory_: cannot map {length:,} bytes of shared memory")

    def __del__(self) -> None:
        self.close(self.descriptor)
        if self.address != -1:
            self.unmap(self.address, self.length)


def share(storage: UntypedStorage) -> None:
    """Move a storage on the CPU, with all its tensors, into shared memory."""
    unshare(storage)
    with open(os.memfd_create("tensor"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile() as made:
        made.truncate(max(storage.length, 1))
        file = _File(os.dup(made.fileno()), storage.length)
    other = borrow(file.address, storage.length, None)
    transfer(other, other.address, storage, storage.address, storage.length)
    swap_blocks(storage, other)
    if not storage.resizable():  # another library may still use the old block
        file.earlier = other, storage.owner
    storage.owner = file


def _reduce(storage: UntypedStorage) -> tuple[Any, ...]:
    if not isinstance(file := getattr(storage, "owner", None), _File):
        return storage.__reduce__()
    return _attach, (reduction.DupFd(file.descriptor), storage.length)


def _attach(descriptor: Any, length: int) -> UntypedStorage:
    file = _File(descriptor.detach(), length)
    return borrow(file.address, length, file)


reduction.register(UntypedStorage, _reduce)
reduction.register(HostStorage, _reduce)
