"""The memory that a tensor and its views share."""

from __future__ import annotations

import ctypes
import operator
import threading
from types import MethodType

from jittensor.core import devices
from jittensor.core.interrupts import started_surely
from jittensor.core.memory import FOREIGN, HOST_POOL, Bin, Unpooled, bin_for

# While it is empty no block was ever shared, and a write need not look.
EVER_SHARED: set[bool] = set()
_sharing = threading.RLock()


class VersionCounter:
    """Counts writes, so that the tape notices when a value that it saved has changed."""

    __slots__ = ("version", "writer")
    writer: str  # the operator of the last write and, when anomalies are detected, its place on further lines

    def __init__(self) -> None:
        self.version = 0


class SharedMemory:
    """The owner of a block that other processes may map too."""


class UntypedStorage(VersionCounter):
    """A block of bytes on a device. It is also the version counter of most tensors on it, which saves an object."""

    # `owner` is set only when the address must not change: it keeps foreign memory alive, or marks ours as lent.
    __slots__ = ("address", "bin", "length", "owner")
    address: int
    bin: Bin
    length: int
    owner: object

    def __init__(self, size: int = 0, *, device: devices.device | str | None = None) -> None:
        self.address, self.bin, self.version, self.length = 0, FOREIGN, 0, 0
        if size < 0:
            raise RuntimeError(f"UntypedStorage: negative size {size}")
        bin = bin_for(devices.CPU if device is None else devices.placement(devices.device(device)), size)
        self.address, self.bin, self.length = bin.take(), bin, size

    @started_surely
    def __del__(self) -> None:
        try:  # noqa: SIM105 (`suppress` would make calls, in which an interrupt is lost)
            _ = self.bin << self.address
        except AttributeError:  # an interrupt came before it had a block
            pass

    @property
    def device(self) -> devices.device:
        return self.bin.device

    def data_ptr(self) -> int:
        unshare(self)
        return self.address if self.length else 0

    def nbytes(self) -> int:
        return self.length

    size = __len__ = nbytes

    def resizable(self) -> bool:
        return not hasattr(self, "owner")

    def resize_(self, size: int) -> UntypedStorage:
        """Grow to `size` bytes, and keep the contents."""
        if (size := operator.index(size)) < self.length:
            raise RuntimeError(
                f"UntypedStorage.resize_: cannot shrink from {self.length} to {size} bytes, since kernels would read "
                "its tensors out of bounds; to free a tensor's memory, assign an empty tensor to its `data`"
            )
        enlarge(self, size)
        return self

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def element_size(self) -> int:
        return 1

    def tolist(self) -> list[int]:
        if self.device is devices.META:
            raise NotImplementedError("UntypedStorage.tolist: a storage on the meta device has no data")
        return list(read_bytes(self, 0, self.length))

    def clone(self) -> UntypedStorage:
        return self.__deepcopy__({})

    def is_shared(self) -> bool:
        return isinstance(getattr(self, "owner", None), SharedMemory)

    def share_memory_(self) -> UntypedStorage:
        """Move to memory that child processes share. Only a storage on the CPU moves."""
        if self.device is devices.CPU and not self.is_shared():
            from jittensor.core.shared_memory import share

            share(self)
        return self

    def to(self, *, device: devices.device | str | int, non_blocking: bool = False) -> UntypedStorage:
        """This storage if it is on `device`, or else a copy there."""
        target = devices.placement(devices.device(device))
        if target is self.device:
            return self
        if self.device is devices.META:
            raise NotImplementedError("UntypedStorage.to: a storage on the meta device has no data to copy")
        copy = UntypedStorage(self.length, device=target)
        if copy.address:
            transfer(copy, copy.address, self, self.address, self.length)
        return copy

    def cpu(self) -> UntypedStorage:
        return self.to(device=devices.CPU)

    def cuda(self, device: devices.device | str | int | None = None, non_blocking: bool = False) -> UntypedStorage:
        return self.to(device="cuda" if device is None else device)

    def __reduce__(self) -> tuple[object, ...]:
        data = read_bytes(self, 0, self.length) if self.address else None
        return _restore, (self.length, self.device, data)

    def __deepcopy__(self, memo: dict[int, object]) -> UntypedStorage:
        copy = UntypedStorage(self.length, device=self.device)
        if self.address:
            transfer(copy, copy.address, self, self.address, self.length)
        return copy

    def __repr__(self) -> str:
        return f"<UntypedStorage of {self.length} bytes on {self.device}>"


class HostStorage(UntypedStorage):
    """The storage of an operator's result on the CPU. Its finaliser is a slot that holds `bin.append(address)`.

    A finaliser written in Python would swallow any KeyboardInterrupt that fell in it: one in eight, with small tensors.
    """

    __slots__ = ("__del__",)


class SharedBlock(Bin):
    """Stands in for the bin of each storage that shares `block` until a write. Its items count those that left."""

    __slots__ = ("block", "joined")

    def __init__(self, block: UntypedStorage) -> None:
        super().__init__(block.device, block.bin.size, block.bin.pool)
        self.block, self.joined = block, 1


def _restore(length: int, device: devices.device, data: bytes | None) -> UntypedStorage:
    storage = UntypedStorage(length, device=device)
    if data and storage.address:
        source = borrow(ctypes.cast(data, ctypes.c_void_p).value or 0, len(data), data)  # type: ignore[arg-type]
        transfer(storage, storage.address, source, source.address, min(length, len(data)))
    return storage


def transfer(
    target: UntypedStorage,
    target_address: int,
    source: UntypedStorage,
    source_address: int,
    size: int,
    non_blocking: bool = False,
) -> None:
    """Copy bytes between storages on any devices."""
    device = source.device if target.device is devices.CPU else target.device
    if device is devices.CPU:
        ctypes.memmove(target_address, source_address, size)
    elif size:
        devices.backend(device.type).transfer(target, target_address, source, source_address, size, non_blocking)


def read_bytes(storage: UntypedStorage, offset: int, size: int) -> bytes:
    if storage.bin.device is devices.CPU:
        return ctypes.string_at(storage.address + offset, size)
    host = UntypedStorage(size)
    transfer(host, host.address, storage, storage.address + offset, size)
    return read_bytes(host, 0, size)


def in_bin(bin: Bin, length: int) -> UntypedStorage:
    """New storage in a block from a bin."""
    address = bin.take()
    storage = object.__new__(UntypedStorage)
    storage.address, storage.bin, storage.length, storage.version = address, bin, length, 0
    return storage


def borrow(address: int, length: int, owner: object, device: devices.device = devices.CPU) -> UntypedStorage:
    """Storage in memory that `owner` keeps alive."""
    storage, bin = object.__new__(UntypedStorage), FOREIGN if device is devices.CPU else Unpooled(device)
    storage.address, storage.bin, storage.length, storage.version, storage.owner = address, bin, length, 0, owner
    return storage


def lend(storage: UntypedStorage) -> None:
    """Note that another library holds the address, so it can no longer change."""
    unshare(storage)
    if storage.resizable():
        storage.owner = None


def enlarge(storage: UntypedStorage, length: int) -> None:
    """Make room for `length` bytes and keep the contents. Storage never shrinks, so no view is left out of bounds."""
    if length <= storage.length:
        return
    if not storage.resizable():
        raise RuntimeError("the storage is shared with another library or process, so it cannot be resized")
    larger = UntypedStorage(length, device=storage.device)
    if storage.address:
        transfer(larger, larger.address, storage, storage.address, storage.length)
    swap_blocks(storage, larger)
    storage.length = length


def swap_blocks(storage: UntypedStorage, plain: UntypedStorage) -> None:
    storage.address, plain.address, storage.bin, plain.bin = plain.address, storage.address, plain.bin, storage.bin
    if isinstance(storage, HostStorage):
        storage.__del__ = MethodType(storage.bin.append, storage.address)  # type: ignore[method-assign]


def _stand_in(storage: UntypedStorage, bin: Bin) -> UntypedStorage:
    """Another storage at the same address, which goes to `bin` when it is freed."""
    other = object.__new__(UntypedStorage)
    other.address, other.bin, other.length, other.version = storage.address, bin, storage.length, 0
    return other


def lazy_copy(storage: UntypedStorage) -> UntypedStorage:
    """A copy that is put off until either is written, unless another library or a device's copy engine may write."""
    is_pageable = storage.device is not devices.CPU or storage.bin.pool is HOST_POOL
    if not (storage.address and storage.resizable() and is_pageable):
        return storage.__deepcopy__({})
    with _sharing:
        EVER_SHARED.add(True)
        if not isinstance(shared := storage.bin, SharedBlock):
            block = _stand_in(storage, shared)
            block.bin = shared = SharedBlock(block)
            swap_blocks(storage, block)
        shared.joined += 1
        return _stand_in(storage, shared)


def unshare(storage: UntypedStorage) -> None:
    """Before a write, give the storage a block of its own. The last to share one keeps it."""
    if storage.bin.__class__ is SharedBlock:
        with _sharing:
            if isinstance(shared := storage.bin, SharedBlock):
                is_last = shared.joined - len(shared) == 1
                own = shared.block if is_last else storage.__deepcopy__({})
                swap_blocks(storage, own)
                if is_last:
                    own.bin = FOREIGN
