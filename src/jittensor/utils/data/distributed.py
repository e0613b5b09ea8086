"""Dividing a dataset among the processes that train one model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

from jittensor.core.random import Generator
from jittensor.utils.data.sampler import Sampler, count_groups, permutation

__all__ = ["DistributedSampler"]

_T_co = TypeVar("_T_co", covariant=True)


class DistributedSampler(Sampler[_T_co]):
    """Every `num_replicas`-th index of an order that all replicas share, which wraps round to give equal shares."""

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from jittensor.distributed._groups import member_of

            world = member_of("DistributedSampler", None)
            num_replicas = world.size() if num_replicas is None else num_replicas
            rank = world.rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(f"Invalid rank {rank}, rank should be in the interval [0, {num_replicas - 1}]")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = count_groups(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[Any]:
        size = len(self.dataset)
        order = permutation(size, Generator().manual_seed(self.seed + self.epoch)) if self.shuffle else range(size)
        return (order[place % size] for place in range(self.rank, self.total_size, self.num_replicas))

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch, or all will have the same order."""
        self.epoch = epoch
