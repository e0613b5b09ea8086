"""Communicating Python objects, as pickles: first the sizes, and then the bytes."""

from __future__ import annotations

import ctypes
import pickle
from typing import Any

from jittensor.api.construction import frombuffer
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate
from jittensor.distributed._collectives import check_presence, exchange, root_of, start_broadcast
from jittensor.distributed._groups import ProcessGroup, peer_in, taking_part
from jittensor.distributed._messages import Receiving, Sending, source_in


def _dump(value: Any) -> Tensor:
    return frombuffer(bytearray(pickle.dumps(value, pickle.HIGHEST_PROTOCOL)), dtype=dtypes.uint8)


def _load(data: Tensor) -> Any:
    return pickle.loads((ctypes.c_char * len(data)).from_address(data.data_ptr()))


def _size_of(data: Tensor | None = None) -> Tensor:
    return frombuffer(bytearray(ctypes.c_int64(0 if data is None else len(data))), dtype=dtypes.int64)


def _room(size: Tensor) -> Tensor:
    return allocate(Spec.of((int(size.item()),), dtypes.uint8))


def _check_list(name: str, role: str, items: Any, length: int | None = None) -> None:
    if not isinstance(items, list):
        raise TypeError(f"{name}: {role} must be a list, not {type(items).__name__}")
    if length is not None and len(items) != length:
        raise ValueError(f"{name}: {role} must have {length} items, but has {len(items)}")


def _fill(name: str, object_list: list[Any], received: list[Any]) -> None:
    _check_list(name, "object_list", object_list, len(received))
    object_list[:] = received


def _exchange(name: str, group: ProcessGroup, details: str, sends: dict[int, Tensor], senders: Any) -> list[Any]:
    sizes = {peer: _size_of() for peer in senders}
    exchange(name, group, details, {peer: _size_of(data) for peer, data in sends.items()}, sizes).wait()
    receives = {peer: _room(size) for peer, size in sizes.items()}
    exchange(name, group, details, sends, receives).wait()
    return list(map(_load, receives.values()))


def gather_everywhere(name: str, group: ProcessGroup, value: Any) -> list[Any]:
    everyone = range(group.size())
    return _exchange(name, group, "", dict.fromkeys(everyone, _dump(value)), everyone)


def share(name: str, group: ProcessGroup, value: Any, root: int) -> Any:
    """The value that `root` has."""
    data = _dump(value) if group.rank() == root else None
    start_broadcast(name, group, size := _size_of(data), root).wait()
    start_broadcast(name, group, data := _room(size) if data is None else data, root).wait()
    return value if group.rank() == root else _load(data)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_src: int | None = None,
) -> None:
    """Replace the items of each rank's list with those of `src`."""
    name = "broadcast_object_list"
    if (group := taking_part(name, group)) is not None:
        _check_list(name, "object_list", object_list)
        _fill(name, object_list, share(name, group, object_list, root_of(name, group, "src", src, group_src)))


def all_gather_object(object_list: list[Any], obj: Any, group: ProcessGroup | None = None) -> None:
    """Fill `object_list` with each rank's `obj`."""
    name = "all_gather_object"
    if (group := taking_part(name, group)) is not None:
        _check_list(name, "object_list", object_list, group.size())
        object_list[:] = gather_everywhere(name, group, obj)


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    group_dst: int | None = None,
) -> None:
    """On `dst`, fill `object_gather_list` with each rank's `obj`."""
    name = "gather_object"
    if (group := taking_part(name, group)) is None:
        return
    root = root_of(name, group, "dst", dst, group_dst)
    check_presence(name, "object_gather_list", object_gather_list, group.rank() == root)
    if object_gather_list:
        _check_list(name, "object_gather_list", object_gather_list, group.size())
    senders = range(len(object_gather_list or ()))
    received = _exchange(name, group, f"to rank {group._ranks[root]}", {root: _dump(obj)}, senders)
    if object_gather_list:
        object_gather_list[:] = received


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    group_src: int | None = None,
) -> None:
    """Set the first item of each rank's output list to its item of the input list of `src`."""
    name = "scatter_object_list"
    if (group := taking_part(name, group)) is None:
        return
    root = root_of(name, group, "src", src, group_src)
    if not (isinstance(scatter_object_output_list, list) and scatter_object_output_list):
        raise ValueError(f"{name}: scatter_object_output_list must be a list with at least one item")
    sends = {}
    if group.rank() == root:
        _check_list(name, "scatter_object_input_list", scatter_object_input_list, group.size())
        sends = dict(enumerate(map(_dump, scatter_object_input_list or ())))
    scatter_object_output_list[:1] = _exchange(name, group, f"from rank {group._ranks[root]}", sends, [root])


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
) -> None:
    """Send the items to a rank that calls `recv_object_list`."""
    name = "send_object_list"
    if (group := taking_part(name, group)) is not None:
        _check_list(name, "object_list", object_list)
        peer, data = peer_in(name, group, "dst", dst, group_dst), _dump(object_list)
        for tensor in (_size_of(data), data):
            Sending(name, group, tensor, peer, 0).wait()


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: ProcessGroup | None = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
) -> int:
    """Replace the items with those that a rank sends, and return that rank."""
    name = "recv_object_list"
    if (group := taking_part(name, group)) is None:
        return -1
    _check_list(name, "object_list", object_list)
    first = Receiving(name, group, size := _size_of(), source_in(name, group, src, group_src), 0)
    first.wait()
    Receiving(name, group, data := _room(size), first.source_rank(), 0).wait()
    _fill(name, object_list, _load(data))
    return group._ranks[first.source_rank()]
