"""Reading one batch, in the main process or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jittensor.api.construction import tensor
from jittensor.core.tensor import Tensor
from jittensor.utils.data._utils.collate import collate_tensor_fn, default_collate, default_collate_fn_map
from jittensor.utils.data.dataset import IterableDataset, Subset, TensorDataset, samples_at
from jittensor.utils.data.sampler import groups_of


@dataclass
class Fetcher:
    """Gives the batch for what a sampler yields. For a stream that is ignored, and `StopIteration` marks the end."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: Any
    drop_last: bool
    stream: Iterator[Any] | None = None

    def start_epoch(self) -> None:
        if isinstance(self.dataset, IterableDataset):
            self.stream = iter(self.dataset)

    def fetch(self, index: Any, collate_fn: Callable[[Any], Any]) -> Any:
        if self.stream is not None:
            return collate_fn(self._next_group(self.stream) if self.is_batched else next(self.stream))
        if not self.is_batched:
            return collate_fn(self.dataset[index])
        return (self.stacks_plainly() and _gathered(self.dataset, index)) or collate_fn(samples_at(self.dataset, index))

    def _next_group(self, stream: Iterator[Any]) -> list[Any]:
        group = next(groups_of(stream, self.batch_size, self.drop_last))
        if len(group) < self.batch_size:
            self.stream = iter(())
        return group

    def stacks_plainly(self) -> bool:
        return self.collate_fn is default_collate and default_collate_fn_map.get(Tensor) is collate_tensor_fn


def _gathered(dataset: Any, indices: Any) -> list[Tensor] | None:
    """A batch of a `TensorDataset` by one look-up in each tensor, rather than a view for each sample and a stack."""
    while type(dataset) is Subset:
        dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
    if type(dataset) is not TensorDataset or type(indices) is not list or set(map(type, indices)) != {int}:
        return None
    if not all(each.is_cpu and not each._spec.prefix and each.is_contiguous() for each in dataset.tensors):
        return None
    rows = tensor(indices, device="cpu")
    return [each[rows] for each in dataset.tensors]
