"""Flags of PyTorch's backends. The import below puts their module in the place of this one."""

import typing as _typing

import jittensor.compatibility.settings  # noqa: F401

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...
