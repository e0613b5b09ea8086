"""The folder of compiled code: one checksummed file for each key. See docs/compile-cache.md."""

from __future__ import annotations

import contextlib
import hashlib
import os

_SUFFIX = ".jtc"
_PARTIAL = ".jtc-partial"
_CHECKSUM_BYTES = 16


class Counters:
    """What this process has compiled, and what it has loaded from the folder."""

    compiles = 0
    loads = 0
    compile_seconds = 0.0


counters = Counters()


def directory() -> str:
    """Where entries are kept. It need not exist."""
    if chosen := os.environ.get("JITTENSOR_CACHE_DIR"):
        return os.path.expanduser(chosen)
    import platformdirs

    return platformdirs.user_cache_dir("jittensor")


def digest(*parts: bytes) -> str:
    """A key for this sequence of byte strings."""
    state = hashlib.sha256()
    for part in parts:
        state.update(len(part).to_bytes(8, "little"))
        state.update(part)
    return state.hexdigest()[:40]


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()[:_CHECKSUM_BYTES]


def read(key: str) -> bytes | None:
    """The entry, or None if it is missing or damaged."""
    try:
        with open(os.path.join(directory(), key + _SUFFIX), "rb") as file:
            stored = file.read()
    except OSError:
        return None
    data = stored[_CHECKSUM_BYTES:]
    return data if stored[:_CHECKSUM_BYTES] == _checksum(key, data) else None


def write(key: str, data: bytes) -> bool:
    """Store an entry atomically, and say whether the folder took it."""
    folder = directory()
    partial = os.path.join(folder, os.urandom(12).hex() + _PARTIAL)
    try:
        os.makedirs(folder, exist_ok=True)
        with open(partial, "xb") as file:
            file.write(_checksum(key, data) + data)
        os.replace(partial, os.path.join(folder, key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        return False
    return True


def _files(suffix: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory()) as listing:
            return [file for file in listing if file.name.endswith(suffix) and file.is_file()]
    except OSError:
        return []


def entries() -> dict[str, int]:
    """The size in bytes of each entry, by key."""
    sizes = {}
    for file in _files(_SUFFIX):
        with contextlib.suppress(FileNotFoundError):
            sizes[file.name.removesuffix(_SUFFIX)] = file.stat().st_size
    return sizes


def size() -> int:
    """The bytes in all entries."""
    return sum(entries().values())


def clear() -> int:
    """Remove every entry, and nothing else in the folder, and count them. Raises OSError if it is read-only."""
    found = _files(_SUFFIX)
    for file in found + _files(_PARTIAL):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(file.path)
    return len(found)
