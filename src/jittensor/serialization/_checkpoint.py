"""`save` and `load`."""

from __future__ import annotations

import io
import os
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jittensor.serialization import _archive, _stream
from jittensor.serialization._files import Sink, Source, replacing
from jittensor.serialization._guard import GuardedUnpickler
from jittensor.serialization._names import counterpart, is_under
from jittensor.serialization._pickling import pickler_class
from jittensor.serialization._rebuilding import Rebuilder
from jittensor.serialization._safetensors import load_safetensors


def _is_path(f: Any) -> bool:
    return isinstance(f, str | os.PathLike)


def save(
    obj: object,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    _disable_byteorder_record: bool = False,
) -> None:
    """Write `obj` in PyTorch's format to a binary file or a path. A path is replaced whole, or not at all."""
    if not (_is_path(f) or hasattr(f, "write")):
        raise AttributeError(f"save: expected a path or an object with a 'write' attribute, got {type(f).__name__}")
    if pickle_protocol == 0:
        raise ValueError("save: pickle protocol 0 cannot refer to storages")
    pickled = io.BytesIO()
    pickler = pickler_class(pickle_module)(pickled, pickle_protocol, _use_new_zipfile_serialization)
    try:
        pickler.dump(obj)
    except RecursionError:
        raise RecursionError("save: the object is nested too deeply for Python's recursion limit") from None
    typed = [each[:2] for each in pickler.storages.values()]
    with ExitStack() as stack:
        if _is_path(f):
            f = stack.enter_context(open(stack.enter_context(replacing("save", os.fsdecode(f))), "wb"))
        if _use_new_zipfile_serialization:
            _archive.write(Sink(f), pickled.getvalue(), [each[0] for each in typed], not _disable_byteorder_record)
        else:
            _stream.write(Sink(f), pickled.getvalue(), typed)


@contextmanager
def _opened(f: Any, is_mapped: bool = False) -> Iterator[_archive.Archive | _stream.Stream]:
    if not (_is_path(f) or all(hasattr(f, name) for name in ("read", "readinto", "readline", "seek", "tell"))):
        raise AttributeError(f"load: expected a path or a seekable binary file, got {type(f).__name__}")
    with ExitStack() as stack:
        file = stack.enter_context(open(f, "rb")) if _is_path(f) else f
        try:
            source = Source(file, is_mapped)
        except OSError as error:
            if is_mapped:
                raise
            raise io.UnsupportedOperation("load: the file must be seekable; read it into an io.BytesIO") from error
        magic = source.read(len(_archive.MAGIC))
        source.seek(source.start)
        if not magic:
            raise EOFError("load: the file is empty, or its position is at its end")
        container = _archive.Archive(source) if magic == _archive.MAGIC else _stream.Stream(source)
        yield container
        # Checkpoints of the older format may follow one another in a file.
        source.seek(container.end if isinstance(container, _stream.Stream) else source.end)


def _trusting(pickle_module: Any, known: dict[str, Any]) -> Any:
    class Unpickler(pickle_module.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if not is_under("torch", module):
                return super().find_class(module, name)
            return known[f"{module}.{name}"] if f"{module}.{name}" in known else counterpart(module, name)

    return Unpickler


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` or PyTorch wrote, from a path or a seekable binary file.

    `map_location` is a device, a dict from saved devices' names to others, or `function(storage, name)`.
    With `weights_only=False` or a `pickle_module`, the file can run any code. `mmap` reads data only when it is used.
    """
    if weights_only and pickle_module is not None:
        raise RuntimeError("load: Can not safely load weights when explicit pickle_module is specified")
    if mmap and not _is_path(f):
        raise ValueError("load: f must be a file path in order to use the mmap argument")
    if _is_path(f) and os.fsdecode(f).endswith(".safetensors"):
        with open(f, "rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"  # `save` writes its own format under any name
        if is_safetensors:
            return load_safetensors(f, map_location)
    options = {"encoding": "utf-8"} | pickle_load_args
    with _opened(f, bool(mmap)) as container:
        rebuilder, pickled = Rebuilder(container, map_location), container.pickled()
        if weights_only or (weights_only is None and pickle_module is None):
            unpickler = GuardedUnpickler(io.BytesIO(pickled), len(pickled), rebuilder.known(), **options)
        else:
            unpickler = _trusting(pickle_module or pickle, rebuilder.known())(io.BytesIO(pickled), **options)
        unpickler.persistent_load = rebuilder.persistent_load
        return unpickler.load()


def get_unsafe_globals_in_checkpoint(f: Any) -> list[str]:
    """The names in a checkpoint that `load(weights_only=True)` would refuse. Nothing in it is run."""
    with _opened(f) as container:
        names = _stream.skim(io.BytesIO(container.pickled()))[0]
    guard = GuardedUnpickler(io.BytesIO(), 0, Rebuilder(None, None).known())
    return sorted(f"{module}.{name}" for module, name in names if guard.look_up(module, name) is None)
