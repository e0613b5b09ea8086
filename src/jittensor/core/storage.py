"""The memory that a tensor and its views share."""

from __future__ import annotations

import ctypes
from types import MethodType

from jittensor.core import devices
from jittensor.core.memory import FOREIGN, Bin, Unpooled, bin_for


class VersionCounter:
    """Counts writes, so that the tape notices when a value that it saved has changed."""

    __slots__ = ("version", "writer")
    writer: str  # the operator of the last write and, when anomalies are detected, its place on further lines

    def __init__(self) -> None:
        self.version = 0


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

    def __del__(self) -> None:
        self.bin.append(self.address)

    @property
    def device(self) -> devices.device:
        return self.bin.device

    def data_ptr(self) -> int:
        return self.address if self.length else 0

    def nbytes(self) -> int:
        return self.length

    size = __len__ = nbytes

    def resizable(self) -> bool:
        return not hasattr(self, "owner")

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
    if storage.resizable():
        storage.owner = None


def enlarge(storage: UntypedStorage, length: int) -> None:
    """Make room for `length` bytes and keep the contents. Storage never shrinks, so no view is left out of bounds."""
    if length <= storage.length:
        return
    if not storage.resizable():
        raise RuntimeError("the storage is shared with another library, so it cannot be resized")
    larger = UntypedStorage(length, device=storage.device)
    if storage.address:
        transfer(larger, larger.address, storage, storage.address, storage.length)
    storage.address, larger.address, storage.bin, larger.bin = larger.address, storage.address, larger.bin, storage.bin
    storage.length = length
    if isinstance(storage, HostStorage):
        storage.__del__ = MethodType(storage.bin.append, storage.address)  # type: ignore[method-assign]
