"""The orders in which a loader visits a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

from jittensor.api.construction import as_tensor
from jittensor.core import dtypes
from jittensor.core.random import Generator
from jittensor.dispatch import aten

__all__ = [
    "BatchSampler", "RandomSampler", "Sampler", "SequentialSampler", "SubsetRandomSampler", "WeightedRandomSampler",
]  # fmt: skip

_T_co = TypeVar("_T_co", covariant=True)
_DRAWN_AT_ONCE = 4096


def permutation(count: int, generator: Generator | None) -> list[int]:
    return aten.randperm(count, generator=generator, device="cpu").tolist()


def draw_seed(generator: Generator | None) -> int:
    return aten.empty((), dtype=dtypes.int64, device="cpu").random_(generator=generator).item()


def groups_of(items: Iterator[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    while len(group := list(islice(items, size))) == size:
        yield group
    if group and not drop_last:
        yield group


def count_groups(count: int, size: int, drop_last: bool) -> int:
    return count // size if drop_last else -(-count // size)


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")
    return value


def _flag(name: str, value: Any, error: type[Exception] = ValueError) -> bool:
    if not isinstance(value, bool):
        raise error(f"{name} should be a boolean value, but got {name}={value}")
    return value


class Sampler(Generic[_T_co]):
    """An iterable of indices. Define `__iter__`, and `__len__` if the loader should have a length."""

    def __iter__(self) -> Iterator[_T_co]:
        raise NotImplementedError


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Random indices. Without `replacement`, none comes again until all have come."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self._num_samples, self.generator = data_source, num_samples, generator
        self.replacement = _flag("replacement", replacement, TypeError)
        _positive("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, wanted = len(self.data_source), self.num_samples
        if wanted and not size:
            raise ValueError(f"RandomSampler: cannot draw {wanted} samples from an empty dataset")
        # With a stream of its own, the order does not depend on what the training loop draws meanwhile.
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        while wanted:
            if self.replacement:
                drawn = aten.randint(size, (min(wanted, _DRAWN_AT_ONCE),), generator=generator, device="cpu").tolist()
            else:
                drawn = permutation(size, generator)[:wanted]
            wanted -= len(drawn)
            yield from drawn

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        yield from map(self.indices.__getitem__, permutation(len(self.indices), self.generator))

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices with probabilities in proportion to `weights`."""

    def __init__(
        self, weights: Sequence[float], num_samples: int, replacement: bool = True, generator: Generator | None = None
    ) -> None:
        self.num_samples, self.replacement = _positive("num_samples", num_samples), _flag("replacement", replacement)
        self.weights, self.generator = as_tensor(weights, dtype=dtypes.float64), generator
        if self.weights.ndim != 1:
            raise ValueError(f"weights should be a 1d sequence, but their shape is {tuple(self.weights.shape)}")

    def __iter__(self) -> Iterator[int]:
        yield from self.weights.multinomial(self.num_samples, self.replacement, generator=self.generator).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices in lists of `batch_size`. `drop_last` leaves out a shorter list at the end."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = _positive("batch_size", batch_size), _flag("drop_last", drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        yield from groups_of(iter(self.sampler), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return count_groups(len(self.sampler), self.batch_size, self.drop_last)
