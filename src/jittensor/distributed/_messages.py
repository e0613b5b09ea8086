"""Sending a tensor from one rank to another."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable
from typing import Any

from jittensor.core.tensor import Tensor
from jittensor.distributed._groups import ProcessGroup, member_of, peer_in, taking_part
from jittensor.distributed._memory import as_bytes, check, staged
from jittensor.distributed._work import Work

_matching = threading.Lock()


def _wire_tag(name: str, group: ProcessGroup, tag: int) -> int:
    """Tag 0 is for the collectives."""
    mpi = group._world.mpi
    limit = mpi.COMM_WORLD.Get_attr(mpi.TAG_UB)
    if not 0 <= operator.index(tag) < limit:
        raise ValueError(f"{name}: tag must be from 0 to {limit - 1}, got {tag}")
    return operator.index(tag) + 1


def _check_peer(name: str, group: ProcessGroup, peer: int | None) -> None:
    if peer == group.rank() or group.size() == 1:
        raise ValueError(f"{name}: a rank cannot exchange a message with itself")


class Sending(Work):
    def __init__(self, name: str, group: ProcessGroup, tensor: Tensor, peer: int, tag: int) -> None:
        super().__init__(name, group)
        check(name, "tensor", tensor)
        _check_peer(name, group, peer)
        tag, self._receiver = _wire_tag(name, group, tag), group._ranks[peer]
        self._add(group._comm.Isend(as_bytes(self, staged(self, tensor)), peer, tag), peer)
        group._world.traffic["to", self._receiver] += 1

    def _deserters(self, departed: dict[int, Any]) -> list[int]:
        world, receiver = self._group._world, self._receiver
        is_lost = receiver in departed and departed[receiver]["from", world.rank] < world.traffic["to", receiver]
        return [receiver] * is_lost


class Receiving(Work):
    """One from any rank is posted only when a probe has found its sender.

    MPICH 5.0 can lose a message if a local and a remote one both match a receive from any rank.
    """

    def __init__(self, name: str, group: ProcessGroup, tensor: Tensor, peer: int | None, tag: int) -> None:
        super().__init__(name, group)
        check(name, "tensor", tensor, True)
        _check_peer(name, group, peer)
        world, self._peer, self._tag = group._world, peer, _wire_tag(name, group, tag)
        self._senders = sorted(group._members - {world.rank}) if peer is None else [group._ranks[peer]]
        self._message = as_bytes(self, staged(self, tensor, reads=False, writes=True))
        self._is_posted = False
        with _matching:
            if peer is None or self._rivals():  # earlier receives come first
                world.unmatched.append(self)
                world.pending[self] = None
            else:
                self._post(peer)

    def _rivals(self) -> list[Receiving]:
        return [each for each in self._group._world.unmatched if each._group is self._group and each._tag == self._tag]

    def _post(self, peer: int) -> None:
        self._add(self._group._comm.Irecv(self._message, peer, self._tag), peer, self._bytes)
        self._is_posted = True

    def _match(self) -> None:
        """If a message for this receive has come, give it to the earliest that can take it."""
        world = self._group._world
        source, status = world.mpi.ANY_SOURCE if self._peer is None else self._peer, world.mpi.Status()
        with _matching:
            if not (self._is_posted or self._group._is_destroyed) and self._group._comm.Iprobe(
                source, self._tag, status
            ):
                taker = next(each for each in self._rivals() if each._peer in (None, status.Get_source()))
                world.unmatched.remove(taker)
                taker._post(status.Get_source())

    def _has_arrived(self) -> bool:
        if not self._is_posted:
            return False
        if has_arrived := super()._has_arrived():
            self._group._world.traffic["from", self._group._ranks[self.source_rank()]] += 1
        return has_arrived

    def _deserters(self, departed: dict[int, Any]) -> list[int]:
        world = self._group._world
        are_spent = all(
            rank in departed and departed[rank]["to", world.rank] <= world.traffic["from", rank]
            for rank in self._senders
        )
        return self._senders * are_spent

    def _withdraw(self) -> None:
        world = self._group._world
        if not self._is_posted:
            world.unmatched.remove(self)
        elif request := self._requests[0][0]:  # otherwise it has failed, and its error was raised
            status = world.mpi.Status()
            request.Cancel()
            request.Wait(status)
            if not status.Is_cancelled():
                world.traffic["from", self._group._ranks[status.Get_source()]] += 1
        del world.pending[self]


def source_in(name: str, group: ProcessGroup, src: int | None, group_src: int | None) -> int | None:
    return None if src is None and group_src is None else peer_in(name, group, "src", src, group_src)


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work | None:
    """Start to send a tensor."""
    if (group := taking_part("isend", group)) is None:
        return None
    return Sending("isend", group, tensor, peer_in("isend", group, "dst", dst, group_dst), tag)._start()


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work | None:
    """Start to receive a tensor, by default from any rank."""
    if (group := taking_part("irecv", group)) is None:
        return None
    return Receiving("irecv", group, tensor, source_in("irecv", group, src, group_src), tag)._start()


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Send a tensor, and return when it may be changed again."""
    if (group := taking_part("send", group)) is not None:
        Sending("send", group, tensor, peer_in("send", group, "dst", dst, group_dst), tag).wait()


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Receive a tensor, by default from any rank, and return the sender's rank."""
    if (group := taking_part("recv", group)) is None:
        return -1
    work = Receiving("recv", group, tensor, source_in("recv", group, src, group_src), tag)
    work.wait()
    return group._ranks[work.source_rank()]


class P2POp:
    """An `isend` or `irecv` for `batch_isend_irecv`."""

    def __init__(
        self,
        op: Callable[..., Work | None],
        tensor: Tensor,
        peer: int | None = None,
        group: ProcessGroup | None = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None:
        if op not in (isend, irecv):
            raise ValueError("P2POp: op must be distributed.isend or distributed.irecv")
        check("P2POp", "tensor", tensor, op is irecv)
        self.op, self.tensor, self.group, self.tag = op, tensor, member_of("P2POp", group), tag
        self.group_peer = peer_in("P2POp", self.group, "peer", peer, group_peer)
        self.peer = self.group._ranks[self.group_peer]


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Any]:
    """Start all the operations, and return their works."""
    if not (isinstance(p2p_op_list, list) and p2p_op_list and all(isinstance(each, P2POp) for each in p2p_op_list)):
        raise ValueError("batch_isend_irecv: expected a list of one or more P2POp")
    return [each.op(each.tensor, each.peer, each.group, each.tag) for each in p2p_op_list]
