"""The names of backends and reductions, and the errors."""

from __future__ import annotations

import enum
from datetime import timedelta

default_pg_timeout = timedelta(minutes=30)


class DistError(RuntimeError):
    """An operation among processes failed."""


class DistBackendError(DistError):
    """The ranks disagreed, one did not take part, or MPI reported an error."""


class ReduceOp(enum.Enum):
    """How the ranks' elements are combined."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


class Backend(str):
    """The name of a backend, in lower case. Whichever a script asks for, it gets MPI."""

    UNDEFINED, GLOO, NCCL, UCC, MPI, XCCL = "undefined", "gloo", "nccl", "ucc", "mpi", "xccl"

    def __new__(cls, name: str) -> Backend:
        if not isinstance(name, str):
            raise ValueError(f"Backend: expected a string, got {type(name).__name__}")
        return super().__new__(cls, name.lower())
