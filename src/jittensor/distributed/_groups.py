"""Process groups: making them, asking about them, and checking the ranks that a call names."""

from __future__ import annotations

import importlib.util
import operator
import os
import sys
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from jittensor.distributed import _environment, _world
from jittensor.distributed._agreement import Collective, Joint
from jittensor.distributed._constants import Backend, default_pg_timeout
from jittensor.distributed._work import seconds_of

_NOT_A_MEMBER = -100
_ACCEPTED = (Backend.MPI, Backend.GLOO, Backend.NCCL, Backend.UCC, Backend.XCCL, Backend.UNDEFINED)
_HOW_TO_START = "start the script with `jittensor run --nproc N SCRIPT` or `mpiexec -n N python SCRIPT`"
_groups: list[ProcessGroup] = []  # the first is the default
_told: set[str] = set()


class ProcessGroup:
    """Some of the job's ranks, which communicate among themselves. `new_group` makes one."""

    def __init__(self, world: _world.World, ranks: Sequence[int], seconds: float, description: str) -> None:
        self._world, self._ranks, self._members = world, tuple(ranks), frozenset(ranks)
        self._rank, self._seconds, self.group_desc = self._ranks.index(world.rank), seconds, description
        self._unfinished: list[Collective] = []
        self._is_destroyed = False
        self._comm: Any = self._connect() if len(ranks) > 1 else None

    def rank(self) -> int:
        return self._rank

    def size(self) -> int:
        return len(self._ranks)

    def name(self) -> str:
        return Backend.MPI

    def __repr__(self) -> str:
        return f"<ProcessGroup of ranks {list(self._ranks)}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> ProcessGroup:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a ProcessGroup cannot be pickled")

    def _connect(self) -> Any:
        """MPI would wait for ever for a member that does not come, so the members first greet each other."""
        comm, mpi = self._world.comm, self._world.mpi
        greeting = Joint("new_group" if _groups else "init_process_group", self)
        for peer, rank in enumerate(self._ranks):
            greeting._add(comm.Irecv([None, 0, mpi.BYTE], rank, _world.GREETING_TAG), peer)
            greeting._add(comm.Isend([None, 0, mpi.BYTE], rank, _world.GREETING_TAG))
        greeting.wait()
        everyone = comm.Get_group()
        members = everyone.Incl(self._ranks)
        connected = comm.Create_group(members, _world.GROUP_TAG)
        members.Free()
        everyone.Free()
        return connected


class _Default(type):
    @property
    def WORLD(cls) -> ProcessGroup | None:
        return _groups[0] if _groups else None


class group(metaclass=_Default):
    """`group.WORLD` is the default group."""


class GroupMember(metaclass=_Default):
    """`NON_GROUP_MEMBER` is what `new_group` returns to the ranks that it leaves out."""

    NON_GROUP_MEMBER = _NOT_A_MEMBER


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return bool(_groups)


def is_mpi_available() -> bool:
    return importlib.util.find_spec("mpi4py") is not None


def is_gloo_available() -> bool:
    """Whether a script that asks for gloo runs."""
    return True


def is_nccl_available() -> bool:
    """Whether a script that asks for NCCL runs: whether there is a GPU."""
    from jittensor.runtime.cuda import session

    return session.is_available()


def is_ucc_available() -> bool:
    return False


def is_xccl_available() -> bool:
    return False


def is_backend_available(backend: str) -> bool:
    checks = {Backend.MPI: is_mpi_available, Backend.GLOO: is_gloo_available, Backend.NCCL: is_nccl_available}
    return all(name in checks and checks[name]() for name in _backend_names(backend))


def is_torchelastic_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def _backend_names(backend: str | None) -> list[str]:
    """There may be one for each device, as in "cpu:gloo,cuda:nccl"."""
    return [part.rpartition(":")[2] for part in Backend(backend or Backend.MPI).split(",")]


def _accept_backend(name: str, backend: str | None, is_speaker: bool) -> None:
    for asked in _backend_names(backend):
        if asked not in _ACCEPTED:
            raise ValueError(f"{name}: unknown backend {asked!r}; use 'mpi', for which 'gloo' and 'nccl' also stand")
        if is_speaker and asked not in (Backend.MPI, Backend.UNDEFINED) and not _told:
            _told.add(asked)
            print(f"jittensor: the backend is MPI, in place of {backend}", file=sys.stderr)


def _check_world(world: _world.World, world_size: int, rank: int) -> None:
    """What the script believes must be true: otherwise each process would train alone, and say nothing."""
    wanted = int(os.environ.get("WORLD_SIZE") or -1) if world_size == -1 else world_size
    processes = sys.modules.get("multiprocessing")
    is_child = processes is not None and processes.parent_process() is not None
    is_child = is_child or (_environment.is_launched() and not _environment.is_rank())
    if world.process != os.getpid() or (world.size == 1 and (wanted > 1 or (is_child and wanted != 1))):
        raise RuntimeError(
            f"init_process_group: MPI did not start this process, so it cannot reach "
            f"{f'a world of {wanted}' if wanted > 1 else 'other'} ranks. "
            f"In place of torchrun or multiprocessing, {_HOW_TO_START}"
        )
    if wanted not in (-1, world.size) or rank not in (-1, world.rank):
        raise ValueError(
            f"init_process_group: asked for rank={rank} and world_size={wanted}, "
            f"but this process is rank {world.rank} of {world.size}"
        )


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the ranks that the launcher started, or be a world of one. MPI finds them, so `init_method` is unused."""
    if _groups:
        raise ValueError("init_process_group: trying to initialize the default process group twice")
    seconds = seconds_of("init_process_group", default_pg_timeout if timeout is None else timeout)
    _accept_backend("init_process_group", backend, False)
    world = _world.join(seconds)
    _check_world(world, operator.index(world_size), operator.index(rank))
    _accept_backend("init_process_group", backend, world.rank == 0)
    _groups.append(ProcessGroup(world, range(world.size), seconds, "default_pg"))


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """End one group, or by default all. It does not wait for the other ranks."""
    if (chosen := resolve("destroy_process_group", group)) is None:
        return
    for each in list(_groups) if chosen is _groups[0] else [chosen]:
        _groups.remove(each)
        each._is_destroyed = True
        if each._comm is not None:
            each._comm.Free()  # MPI keeps it for the operations that are in flight


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of `ranks`, each of which must make this call. Other ranks get `GroupMember.NON_GROUP_MEMBER`."""
    world = member_of("new_group", None)._world
    seconds = seconds_of("new_group", default_pg_timeout if timeout is None else timeout)
    _accept_backend("new_group", backend, world.rank == 0)
    chosen = list(range(world.size) if ranks is None else map(operator.index, ranks))
    if not chosen or len(set(chosen)) < len(chosen) or min(chosen) < 0 or max(chosen) >= world.size:
        raise ValueError(f"new_group: expected distinct ranks from 0 to {world.size - 1}, got {chosen}")
    if world.rank not in chosen:
        return _NOT_A_MEMBER
    _groups.append(ProcessGroup(world, sorted(chosen) if sort_ranks else chosen, seconds, group_desc or "undefined"))
    return _groups[-1]


def new_subgroups(
    group_size: int | None = None,
    group: ProcessGroup | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Any, list[Any]]:
    """Divide a group into equal ones, or by default into its hosts. Returns this rank's, and all."""
    from jittensor.distributed._objects import gather_everywhere

    whole = member_of("new_subgroups", group)
    if group_size is None:
        keys = gather_everywhere("new_subgroups", whole, os.uname().nodename)
    elif group_size < 1 or whole.size() % group_size:
        raise ValueError(f"new_subgroups: cannot divide {whole.size()} ranks into groups of {group_size}")
    else:
        keys = [index // group_size for index in range(whole.size())]
    parts = [[rank for rank, own in zip(whole._ranks, keys, strict=True) if own == key] for key in dict.fromkeys(keys)]
    return new_subgroups_by_enumeration(parts, timeout, backend, pg_options, group_desc)


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    group_desc: str | None = None,
) -> tuple[Any, list[Any]]:
    """A group for each list of ranks. Returns this rank's, or None, and all."""
    named = [rank for ranks in ranks_per_subgroup_list or () for rank in ranks]
    if not named or len(set(named)) < len(named):
        raise ValueError(f"new_subgroups_by_enumeration: expected disjoint lists, got {ranks_per_subgroup_list}")
    groups = [
        new_group(ranks, timeout, backend, pg_options, group_desc=group_desc) for ranks in ranks_per_subgroup_list
    ]
    return next((each for each in groups if each != _NOT_A_MEMBER), None), groups


def resolve(name: str, group: Any) -> ProcessGroup | None:
    """The group that an argument means; None if this rank is not in it."""
    if group is not None and not isinstance(group, ProcessGroup):
        if isinstance(group, int) and group == _NOT_A_MEMBER:
            return None
        raise TypeError(f"{name}: group must be a ProcessGroup or None, not {type(group).__name__}")
    if not _groups:
        raise ValueError(
            f"{name}: Default process group has not been initialized, please make sure to call init_process_group"
        )
    if group is not None and group._is_destroyed:
        raise ValueError(f"{name}: the group has been destroyed")
    return _groups[0] if group is None else group


def member_of(name: str, group: Any) -> ProcessGroup:
    if (found := resolve(name, group)) is None:
        raise ValueError(f"{name}: this rank is not in the group")
    return found


def taking_part(name: str, group: Any) -> ProcessGroup | None:
    """The group in which to communicate. A rank outside it is warned, and has nothing to do."""
    if (found := resolve(name, group)) is None:
        warnings.warn(f"{name}: this rank does not belong to the given group, so nothing is done", stacklevel=3)
    elif found._comm is not None and found._world.process != os.getpid():
        raise RuntimeError(f"{name}: only a rank can communicate, and not a process that it has forked")
    return found


def peer_in(name: str, group: ProcessGroup, role: str, rank: int | None, group_rank: int | None) -> int:
    """The rank in the group of a source or destination, which a call names in one of two ways."""
    if rank is not None and group_rank is None:
        if operator.index(rank) not in group._members:
            raise ValueError(f"{name}: {role}={rank} is not part of the group, whose ranks are {list(group._ranks)}")
        return group._ranks.index(operator.index(rank))
    if group_rank is None or rank is not None:
        raise ValueError(f"{name}: specify one of {role} and group_{role}")
    if not 0 <= operator.index(group_rank) < group.size():
        raise ValueError(f"{name}: group_{role}={group_rank} is out of range for a group of {group.size()}")
    return operator.index(group_rank)


def get_rank(group: ProcessGroup | None = None) -> int:
    """This process's rank in the group; -1 if it is not a member."""
    return -1 if (found := resolve("get_rank", group)) is None else found.rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    """The number of ranks in the group; -1 if this is not one of them."""
    return -1 if (found := resolve("get_world_size", group)) is None else found.size()


def get_backend(group: ProcessGroup | None = None) -> Backend:
    return Backend(member_of("get_backend", group).name())


def get_backend_config(group: ProcessGroup | None = None) -> str:
    return "cpu:{0},cuda:{0}".format(member_of("get_backend_config", group).name())


def get_default_backend_for_device(device: Any) -> str:
    return Backend.MPI


def get_pg_count() -> int:
    return len(_groups)


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    return list(member_of("get_process_group_ranks", group)._ranks)


def get_group_rank(group: ProcessGroup, global_rank: int) -> int:
    return peer_in("get_group_rank", member_of("get_group_rank", group), "rank", global_rank, None)


def get_global_rank(group: ProcessGroup, group_rank: int) -> int:
    found = member_of("get_global_rank", group)
    return found._ranks[peer_in("get_global_rank", found, "rank", None, group_rank)]


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """This process's rank among those on its host."""
    if (rank := os.environ.get("LOCAL_RANK", fallback_rank)) is None:
        raise RuntimeError("get_node_local_rank: LOCAL_RANK is not in the environment; pass fallback_rank")
    return int(rank)
