"""Making the ranks' copies of a module the same."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributed._buckets import GradBucket
from jittensor.distributed._collectives import start_broadcast
from jittensor.distributed._groups import ProcessGroup
from jittensor.distributed._objects import gather_everywhere, share
from jittensor.nn.parallel._reducer import NAME

_PACKED_BYTES = 25 << 20


def _describe(name: str, tensor: Tensor) -> str:
    spec = tensor._spec.like()
    # Gradients and values travel in the order of their memory.
    order = "" if spec.is_contiguous else f" with strides {list(spec.strides)}"
    kind = "trainable " * tensor.requires_grad
    return f"{name}: {kind}{spec.dtype.name}{list(spec.shape)}{order}"


def check_alike(group: ProcessGroup, tensors: Mapping[str, Tensor], settings: Mapping[str, object]) -> None:
    """Raise on every rank, with the first difference, unless all have the same tensors and settings."""
    own = [f"{name}={value}" for name, value in settings.items()] + [_describe(*item) for item in tensors.items()]
    digests = gather_everywhere(NAME, group, hashlib.sha256(ascii(own).encode()).digest())
    if len(set(digests)) == 1:
        return
    odd = next(rank for rank, digest in enumerate(digests) if digest != digests[0])
    pairs = zip_longest(share(NAME, group, own, 0), share(NAME, group, own, odd), fillvalue="nothing more")
    first, other = next(pair for pair in pairs if pair[0] != pair[1])
    difference = f"rank {group._ranks[0]} has {first}, but rank {group._ranks[odd]} has {other}"
    raise RuntimeError(f"{NAME}: the ranks' models differ: {difference}")


def copy_from(name: str, group: ProcessGroup, root: int, tensors: Iterable[Tensor]) -> None:
    """Give every rank the values of `root`. The tape is not told, for a graph may have saved a buffer."""
    packs: dict[object, tuple[list[Tensor], int]] = {}
    for tensor in tensors if group.size() > 1 else ():
        data = tensor.data
        if data._spec.prefix:
            shared = share(name, group, data.cpu() if group.rank() == root else None, root)
            tensor.data = data if group.rank() == root else shared.to(data.device)
        elif data.nbytes >= _PACKED_BYTES:
            _broadcast(name, group, root, [data])
        else:
            pack, size = packs.pop(kind := (data.dtype, data.device), ([], 0))
            pack.append(data)
            if size + data.nbytes < _PACKED_BYTES:
                packs[kind] = pack, size + data.nbytes
            else:
                _broadcast(name, group, root, pack)
    for pack, _ in packs.values():
        _broadcast(name, group, root, pack)


def _stored(tensor: Tensor) -> Tensor:
    """Without the repeats of an expanded tensor, such as a buffer of positions."""
    spec = tensor._spec
    if not spec.is_expanded:
        return tensor
    return tensor[tuple([slice(None if stride else 1) for stride in spec.strides])]


def _broadcast(name: str, group: ProcessGroup, root: int, tensors: list[Tensor]) -> None:
    tensors = list(map(_stored, tensors))
    if len(tensors) == 1:
        start_broadcast(name, group, tensors[0], root).wait()
        return
    pack = GradBucket(0, tensors, True)
    if group.rank() == root:
        aten._foreach_copy_(pack.gradients(), tensors)
    start_broadcast(name, group, pack.buffer(), root).wait()
    if group.rank() != root:
        aten._foreach_copy_(tensors, pack.gradients())
