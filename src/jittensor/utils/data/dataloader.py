"""The loader, which reads a dataset in batches, and its iterators."""

from __future__ import annotations

import itertools
import multiprocessing
import warnings
from collections.abc import Callable, Iterable, Sized
from multiprocessing.context import BaseContext
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from jittensor.core.random import Generator
from jittensor.utils.data._utils.collate import default_collate, default_convert, pinned
from jittensor.utils.data._utils.failures import Failure
from jittensor.utils.data._utils.fetch import Fetcher
from jittensor.utils.data._utils.pool import Pool
from jittensor.utils.data._utils.worker import EndOfStream, get_worker_info
from jittensor.utils.data.dataset import Dataset, IterableDataset
from jittensor.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    count_groups,
    draw_seed,
)

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


class _InfiniteConstantSampler(Sampler[None]):
    def __iter__(self) -> itertools.repeat[None]:
        return itertools.repeat(None)


def _refuse(is_wrong: object, problem: str) -> None:
    if is_wrong:
        raise ValueError(f"DataLoader: {problem}")


class DataLoader(Generic[_T_co]):
    """An iterable of batches, which `num_workers` processes prepare ahead of their use.

    `sampler` gives the order of the samples and `batch_sampler` their grouping; `collate_fn` joins each group.
    With `batch_size=None`, samples come singly.
    """

    _is_built = False

    def __init__(
        self,
        dataset: Dataset[_T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        for name, value in ("num_workers", num_workers), ("timeout", timeout), ("prefetch_factor", prefetch_factor):
            _refuse(value is not None and value < 0, f"{name} option should be non-negative")
        _refuse(prefetch_factor is not None and not num_workers, "prefetch_factor option needs num_workers > 0")
        _refuse(persistent_workers and not num_workers, "persistent_workers option needs num_workers > 0")
        _refuse(sampler is not None and shuffle, "sampler option is mutually exclusive with shuffle")
        _refuse(batch_size is None and drop_last, "batch_size=None is mutually exclusive with drop_last")
        is_ordered = shuffle or sampler is not None
        _refuse(
            batch_sampler is not None and (is_ordered or batch_size != 1 or drop_last),
            "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, and drop_last",
        )
        self.dataset: Any = dataset
        if isinstance(dataset, IterableDataset):
            is_ordered = is_ordered or batch_sampler is not None
            _refuse(is_ordered, "an IterableDataset has its own order, so takes no shuffle, sampler or batch_sampler")
            sampler = _InfiniteConstantSampler()
        elif sampler is None:
            sized = cast(Sized, dataset)
            sampler = RandomSampler(sized, generator=generator) if shuffle else SequentialSampler(sized)
        self.batch_size = batch_size if batch_sampler is None else None
        if self.batch_size is not None:
            batch_sampler = BatchSampler(sampler, self.batch_size, drop_last)
        self.sampler, self.batch_sampler, self.drop_last, self.generator = sampler, batch_sampler, drop_last, generator
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.collate_fn, self.pin_memory, self.pin_memory_device = collate_fn, pin_memory, pin_memory_device
        self.num_workers, self.timeout, self.worker_init_fn = num_workers, timeout, worker_init_fn
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.multiprocessing_context = multiprocessing_context
        self._iterator: Any = None
        self._is_built = True

    def __setattr__(self, attr: str, val: Any) -> None:
        if self._is_built and attr in _FIXED:
            raise ValueError(f"{attr} attribute should not be set after {type(self).__name__} is initialized")
        if attr == "multiprocessing_context" and val is not None:
            _refuse(not self.num_workers, "multiprocessing_context option needs num_workers > 0")
            val = multiprocessing.get_context(val) if isinstance(val, str) else val
            if not isinstance(val, BaseContext):
                raise TypeError(f"DataLoader: multiprocessing_context must be a context or a start method, not {val!r}")
        super().__setattr__(attr, val)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _get_iterator(self) -> _BaseDataLoaderIter:
        return _MultiProcessingDataLoaderIter(self) if self.num_workers else _SingleProcessDataLoaderIter(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not (self.persistent_workers and self.num_workers):
            return self._get_iterator()
        if self._iterator is not None and self._iterator._pool.workers:
            self._iterator._reset(self)
        else:
            self._iterator = self._get_iterator()
        return self._iterator

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        return count_groups(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]


def _can_pin() -> bool:
    from jittensor.runtime.cuda import session

    if not (has_device := session.is_available() and session.device_count() > 0):
        warnings.warn("DataLoader: 'pin_memory' is set, but there is no accelerator, so it is ignored", stacklevel=2)
    return has_device


class _BaseDataLoaderIter:
    def __init__(self, loader: DataLoader[Any]) -> None:
        is_batched = loader.batch_sampler is not None
        self._fetcher = Fetcher(loader.dataset, loader.collate_fn, is_batched, loader.batch_size, loader.drop_last)
        self._index_sampler = loader._index_sampler
        self._pin_memory = loader.pin_memory and _can_pin()
        # Drawn even without workers, so that their number does not change the program's other random numbers.
        self._base_seed = draw_seed(loader.generator)

    def _next_data(self) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return pinned(self._next_data()) if self._pin_memory else self._next_data()

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __getstate__(self) -> NoReturn:
        raise NotImplementedError("a DataLoader's iterator cannot be pickled")


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.timeout:
            raise AssertionError("DataLoader: timeout option needs num_workers > 0")
        super().__init__(loader)
        self._indices = iter(self._index_sampler)
        self._fetcher.start_epoch()

    def _next_data(self) -> Any:
        return self._fetcher.fetch(next(self._indices), self._fetcher.collate_fn)


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.prefetch_factor == 0:
            raise AssertionError("DataLoader: prefetch_factor must be greater than 0")
        super().__init__(loader)
        self._in_order, self._is_persistent = loader.in_order, loader.persistent_workers
        context, job = loader.multiprocessing_context or multiprocessing, (self._fetcher, loader.worker_init_fn)
        self._pool = Pool(context, loader.num_workers, job, self._base_seed, loader.timeout)
        self._reset(loader)

    def _reset(self, loader: DataLoader[Any]) -> None:
        try:
            self._pool.start_epoch(iter(self._index_sampler), loader.prefetch_factor or 2)
        except BaseException:
            self._shutdown_workers()
            raise
        self._is_finished = False

    def _shutdown_workers(self) -> None:
        self._pool.stop()

    def _next_answer(self) -> Any:
        while self._pool.owing:
            worker, message = self._pool.collect(self._in_order)
            answer = message.open()
            if not isinstance(answer, EndOfStream):
                self._pool.assign(worker)
                return answer
        self._is_finished = True
        return None

    def _next_data(self) -> Any:
        if self._is_finished:
            raise StopIteration
        if not self._pool.workers:
            raise RuntimeError("DataLoader: the workers of this iterator were stopped; iterate over the loader again")
        try:
            answer = self._next_answer()
        except BaseException:  # a message may be half read, so there is no going on
            self._shutdown_workers()
            raise
        if isinstance(answer, Failure):
            raise answer.exception()
        if self._is_finished:
            if not self._is_persistent:
                self._shutdown_workers()
            raise StopIteration
        return answer
