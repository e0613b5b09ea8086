"""Collections of samples, and ways to join and split them."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from jittensor.core.random import Generator, default_generator
from jittensor.core.tensor import Tensor
from jittensor.utils.data.sampler import permutation

__all__ = [
    "ChainDataset", "ConcatDataset", "Dataset", "IterableDataset", "StackDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip

_T_co = TypeVar("_T_co", covariant=True)


def samples_at(dataset: Any, indices: Sequence[Any]) -> Any:
    """Several samples, in one call if the dataset offers that."""
    read_many = getattr(dataset, "__getitems__", None)
    return read_many(indices) if callable(read_many) else [dataset[index] for index in indices]


class Dataset(Generic[_T_co]):
    """Samples by index. Define `__getitem__`, usually `__len__`, and optionally `__getitems__` for a list."""

    def __getitem__(self, index: Any) -> _T_co:
        raise NotImplementedError("Subclasses of Dataset should implement __getitem__.")

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """A stream of samples. Every worker iterates a copy, so `__iter__` should pick its share by `get_worker_info`."""

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample `i` is the tuple of each tensor's row `i`."""

    def __init__(self, *tensors: Tensor) -> None:
        if others := [type(each).__name__ for each in tensors if not callable(getattr(each, "size", None))]:
            raise TypeError(f"TensorDataset: expected tensors, got {others[0]}; convert it with as_tensor")
        if len(set(lengths := [tensor.size(0) for tensor in tensors])) > 1:
            raise AssertionError(f"TensorDataset: Size mismatch between tensors, whose lengths are {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class StackDataset(Dataset[_T_co]):
    """Datasets of one length side by side. A sample is a tuple, or a dict if they are given by keyword."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: pass at least one dataset, either all by position or all by keyword")
        self.datasets: Any = args or kwargs
        if len(set(map(len, self._members()))) > 1:
            raise ValueError("Size mismatch between datasets")

    def _members(self) -> Iterable[Any]:
        return self.datasets.values() if isinstance(self.datasets, dict) else self.datasets

    def _sample(self, fields: Iterable[Any]) -> Any:
        return dict(zip(self.datasets, fields, strict=True)) if isinstance(self.datasets, dict) else tuple(fields)

    def __getitem__(self, index: Any) -> Any:
        return self._sample([member[index] for member in self._members()])

    def __getitems__(self, indices: list[Any]) -> list[Any]:
        columns = [samples_at(member, indices) for member in self._members()]
        if wrong := set(map(len, columns)) - {len(indices)}:
            raise ValueError(f"Nested dataset's output size mismatch. Expected {len(indices)}, got {min(wrong)}")
        return list(map(self._sample, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(next(iter(self._members())))


class ConcatDataset(Dataset[_T_co]):
    """Indexed datasets end to end."""

    def __init__(self, datasets: Iterable[Dataset[_T_co]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("datasets should not be an empty iterable")
        if any(isinstance(member, IterableDataset) for member in self.datasets):
            raise AssertionError("ConcatDataset does not support IterableDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(accumulate(map(len, sequence)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, idx: int) -> _T_co:
        position = idx + len(self) if idx < 0 else idx
        if position < 0:
            raise ValueError("absolute value of index should not exceed dataset length")
        member = bisect_right(self.cumulative_sizes, position)
        return self.datasets[member][position - self.cumulative_sizes[member - 1] if member else position]


class ChainDataset(IterableDataset[_T_co]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[Dataset[_T_co]]) -> None:
        self.datasets = datasets

    def _streams(self) -> Iterator[Any]:
        for member in self.datasets:
            if not isinstance(member, IterableDataset):
                raise AssertionError("ChainDataset only supports IterableDataset")
            yield member

    def __iter__(self) -> Iterator[_T_co]:
        return (sample for stream in self._streams() for sample in stream)

    def __len__(self) -> int:
        return sum(map(len, self._streams()))


class Subset(Dataset[_T_co]):
    """The samples of a dataset at some indices."""

    def __init__(self, dataset: Dataset[_T_co], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices
        cls = type(self)
        if cls.__getitems__ is Subset.__getitems__ and cls.__getitem__ is not Subset.__getitem__:
            raise NotImplementedError(
                f"{cls.__name__} overrides __getitem__ but not __getitems__, which is what a DataLoader calls"
            )

    def __getitem__(self, idx: Any) -> _T_co:
        return self.dataset[[self.indices[each] for each in idx] if isinstance(idx, list) else self.indices[idx]]

    def __getitems__(self, indices: list[int]) -> list[_T_co]:
        return samples_at(self.dataset, [self.indices[each] for each in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _shares(total: int, fractions: Sequence[float]) -> list[int]:
    """Each is rounded down, and the samples left over are dealt out from the first on."""
    sizes = [math.floor(total * fraction) for fraction in fractions]
    each, extra = divmod(total - sum(sizes), len(sizes))
    for position, fraction in enumerate(fractions):
        if not 0 <= fraction <= 1:
            raise ValueError(f"Fraction at index {position} is not between 0 and 1")
        sizes[position] += each + (position < extra)
        if not sizes[position]:
            warnings.warn(f"Length of split at index {position} is 0, so that dataset is empty", stacklevel=3)
    return sizes


def random_split(
    dataset: Any, lengths: Sequence[int | float], generator: Generator | None = default_generator
) -> list[Subset[Any]]:
    """Disjoint random subsets, with these sizes or with these fractions of the whole."""
    total = sum(lengths)
    sizes: Sequence[Any] = _shares(len(dataset), lengths) if total <= 1 and math.isclose(total, 1) else lengths
    if sum(sizes) != len(dataset):
        raise ValueError("Sum of input lengths does not equal the length of the input dataset!")
    if any(size < 0 for size in sizes):
        raise ValueError(f"random_split: a length is negative in {list(sizes)}")
    order = permutation(len(dataset), generator)
    return [Subset(dataset, order[start:stop]) for start, stop in pairwise(accumulate(sizes, initial=0))]
