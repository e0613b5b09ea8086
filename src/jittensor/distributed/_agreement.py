"""Collectives that check that every rank made the same call. Left to itself, MPI would hang or mix the data up."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any

from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import allocate
from jittensor.distributed._constants import DistBackendError
from jittensor.distributed._work import Work

if TYPE_CHECKING:
    from jittensor.distributed._groups import ProcessGroup

_CALL_BYTES = 96


class Joint(Work):
    """An operation in which every member of a group takes part."""

    def __init__(self, name: str, group: ProcessGroup) -> None:
        super().__init__(name, group)
        group._world.traffic[group._members] += 1
        self._number = group._world.traffic[group._members]

    def _deserters(self, departed: dict[int, Any]) -> list[int]:
        members = self._group._members
        return [rank for rank, traffic in departed.items() if rank in members and traffic[members] < self._number]


class Collective(Joint):
    """Beside its data, it gathers each rank's description of the call. Those of one group end in order."""

    def __init__(self, name: str, group: ProcessGroup, details: str = "") -> None:
        if group._is_destroyed:
            raise ValueError(f"{name}: the group has been destroyed")
        if group._unfinished and (error := group._unfinished[0]._error) is not None:
            raise DistBackendError(f"{name}: the group is unusable since an earlier error: {error}")
        super().__init__(name, group)
        self._roll_call = None
        if group.size() == 1:
            return
        call = f"{name}({details})".encode()
        if len(call) > _CALL_BYTES:
            call = call[: _CALL_BYTES - 19] + b"..." + hashlib.sha256(call).hexdigest()[:16].encode()
        # In a tensor, so that a trace learns of a barrier as it does of any other collective: by `data_ptr`.
        calls = allocate(Spec.of((group.size(), _CALL_BYTES), dtypes.uint8))
        mpi, self._call = group._world.mpi, call.ljust(_CALL_BYTES)
        self._held.append(calls)
        self._calls = mpi.buffer.fromaddress(calls.data_ptr(), calls.nbytes)
        self._calls[group.rank() * _CALL_BYTES : (group.rank() + 1) * _CALL_BYTES] = self._call
        self._roll_call = group._comm.Iallgather(mpi.IN_PLACE, [self._calls, mpi.BYTE])
        group._world.pending[self] = None
        group._unfinished.append(self)

    def _has_arrived(self) -> bool:
        unfinished = self._group._unfinished
        while unfinished and (first := unfinished[0]) is not self:
            if not first._poll():
                return False
            if first._error is not None:
                raise first._error
        if self._roll_call is not None and self._roll_call.Test():
            self._roll_call = None
            self._compare(bytes(self._calls))
        if self._roll_call is not None or not super()._has_arrived():
            return False
        del unfinished[:1]
        return True

    def _compare(self, calls: bytes) -> None:
        if calls == self._call * self._group.size():
            return
        callers: dict[str, int] = {}
        for index, rank in enumerate(self._group._ranks):
            callers.setdefault(calls[index * _CALL_BYTES : (index + 1) * _CALL_BYTES].decode().strip(), rank)
        found = ", but ".join([f"rank {rank} called {call}" for call, rank in list(callers.items())[:2]])
        raise DistBackendError(f"{self._name}: the ranks disagree: {found}")
