"""A JIT-compiling tensor runtime with PyTorch's API: `import jittensor as torch`."""

import typing as _typing

from jittensor.api import public as _public

__all__ = _public.names()


def __getattr__(name: str) -> _typing.Any:
    globals()[name] = value = _public.look_up(name)
    return value


def __dir__() -> list[str]:
    return _public.names()
