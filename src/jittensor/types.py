"""Names for annotations."""

import os
from typing import IO, TypeAlias

from jittensor.core import devices, dtypes, shapes
from jittensor.core.storage import UntypedStorage as Storage

__all__ = ["Device", "FileLike", "Number", "Storage"]

Number: TypeAlias = int | float | bool
Device: TypeAlias = devices.device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
_int, _float, _bool, _dtype, _device, _layout = int, float, bool, dtypes.dtype, devices.device, devices.layout
_size: TypeAlias = shapes.Size | list[int] | tuple[int, ...]
