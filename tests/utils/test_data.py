"""Datasets, samplers, collation and loading in one process, beside PyTorch."""

import inspect
from collections import OrderedDict, UserList, namedtuple
from types import MappingProxyType

import numpy as np
import pytest
import torch

import jittensor
from jittensor.utils import data

Point = namedtuple("Point", "x y")


def plain(value):
    if hasattr(value, "is_cuda"):
        return str(value.dtype).split(".")[-1], tuple(value.shape), value.tolist()
    if hasattr(value, "keys"):
        return type(value), {key: plain(value[key]) for key in value}
    return (type(value), list(map(plain, value))) if isinstance(value, list | tuple | UserList) else repr(value)


def outcome(case, library):
    try:
        return plain(case(library, library.utils.data))
    except Exception as error:
        return type(error)


def stream(d, count):
    members = {"__iter__": lambda self: iter(range(count)), "__len__": lambda self: count}
    return type("Stream", (d.IterableDataset,), members)()


def table(t, d):
    return d.TensorDataset(t.arange(14.0).reshape(7, 2), t.arange(7))


def loaded(loader):
    return len(loader), list(loader)


def sample(t):
    fields = [1, 2.5, True, "a", b"b", np.float32(3), np.arange(2, dtype=np.int16), t.ones(2), range(2)]
    return OrderedDict(a=Point(1, (2, 3)), b=UserList(fields), c=MappingProxyType({"d": np.bool_(True)}))


CASES = [
    lambda t, d: d.default_collate([sample(t)] * 3),
    lambda t, d: d.default_convert([sample(t), np.array(["a"]), np.str_("b"), None]),
    lambda t, d: d.default_collate([None]),
    lambda t, d: d.default_collate([np.array(["a"])]),
    lambda t, d: d.default_collate([[1], [1, 2]]),
    lambda t, d: d.default_collate([t.ones(1), t.ones(2)]),
    lambda t, d: d.default_collate([t.ones(1).to_sparse()]),
    lambda t, d: loaded(d.DataLoader(table(t, d), 3)),
    lambda t, d: loaded(d.DataLoader(table(t, d), 3, drop_last=True, collate_fn=len)),
    lambda t, d: loaded(d.DataLoader(table(t, d), None)),
    lambda t, d: loaded(d.DataLoader(table(t, d), batch_sampler=[[6, -1], (0,)])),
    lambda t, d: loaded(d.DataLoader(table(t, d), batch_sampler=[[7]])),
    lambda t, d: loaded(d.DataLoader(d.Subset(d.Subset(table(t, d), [5, 1, 3]), [2, 0]), 2)),
    lambda t, d: loaded(d.DataLoader(d.Subset(table(t, d), t.tensor([5, 1, 3])), 2)),
    lambda t, d: loaded(d.DataLoader(table(t, d) + d.Subset(table(t, d), [2]), 5)),
    lambda t, d: loaded(d.DataLoader(d.StackDataset(a=range(7), b=table(t, d)), 4)),
    lambda t, d: loaded(d.DataLoader(stream(d, 3) + stream(d, 4), 3)),
    lambda t, d: loaded(d.DataLoader(stream(d, 7), 3, drop_last=True)),
    lambda t, d: loaded(d.DataLoader(stream(d, 2), None)),
    lambda t, d: [d.ConcatDataset([[1], [], [2, 3]])[i] for i in range(-3, 3)],
    lambda t, d: d.ConcatDataset([[1]])[-2],
    lambda t, d: d.ConcatDataset([[1]])[1],
    lambda t, d: d.ConcatDataset([stream(d, 1)]),
    lambda t, d: list(d.ChainDataset([[1]])),
    lambda t, d: d.StackDataset([1], [2])[0],
    lambda t, d: d.StackDataset([1], [2, 3]),
    lambda t, d: d.TensorDataset(t.ones(1), t.ones(2)),
    lambda t, d: [list(map(len, d.random_split(range(11), s))) for s in ([0.3, 0.3, 0.4], [4, 7], [0.5, 0.5])],
    lambda t, d: d.random_split(range(11), [4, 4]),
    lambda t, d: d.random_split(range(11), [1.5, -0.5]),
    lambda t, d: [
        list(d.DistributedSampler(range(size), 4, rank, shuffle=False, drop_last=drop))
        for size in (0, 1, 8, 10) for rank in range(4) for drop in (False, True)
    ],
    lambda t, d: d.DistributedSampler([1], 2, 2),
    lambda t, d: d.DistributedSampler([1]),
    lambda t, d: d.RandomSampler([]),
    lambda t, d: d.RandomSampler([1], replacement=1),
    lambda t, d: d.WeightedRandomSampler([[1.0]], 1),
    lambda t, d: d.DataLoader(stream(d, 1), shuffle=True),
    lambda t, d: setattr(d.DataLoader([1]), "batch_size", 2),
    *[
        lambda t, d, options=options: iter(d.DataLoader([1], **options))
        for options in [
            {"batch_size": 0}, {"num_workers": -1}, {"timeout": -1}, {"timeout": 1}, {"prefetch_factor": 2},
            {"persistent_workers": True}, {"sampler": [0], "shuffle": True}, {"batch_sampler": [], "batch_size": 2},
            {"batch_size": None, "drop_last": True}, {"multiprocessing_context": "fork"},
            {"num_workers": 1, "multiprocessing_context": "knife"}, {"num_workers": 1, "multiprocessing_context": 1},
        ]
    ],
]  # fmt: skip


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"line{case.__code__.co_firstlineno}")
def test_results_and_errors_are_pytorchs(case):
    assert outcome(case, jittensor) == outcome(case, torch) not in (AttributeError, NameError)


@pytest.mark.parametrize("name", data.__all__)
def test_parameters_are_pytorchs(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters.values() for module in (data, torch.utils.data))
    assert [(each.name, each.kind) for each in ours] == [(each.name, each.kind) for each in theirs]


def test_random_orders_are_complete_and_follow_the_seed():
    def orders():
        jittensor.manual_seed(5)
        loader = data.DataLoader(range(20), 20, shuffle=True)
        parts = data.random_split(range(20), [0.5, 0.5])
        shards = [data.DistributedSampler(range(20), 2, rank, seed=1) for rank in range(2)]
        shuffled = list(data.SubsetRandomSampler(range(20))), list(data.WeightedRandomSampler([1] * 20, 20, False))
        return [*[next(iter(loader)).tolist() for _ in range(2)], *[[*a, *b] for a, b in (parts, shards)], *shuffled]

    assert orders() == orders()
    assert len({tuple(order) for order in [*orders(), range(20)]}) == 7
    assert all(sorted(order) == list(range(20)) for order in orders())
    assert sorted(list(data.RandomSampler(range(3), num_samples=7))[:6]) == [0, 0, 1, 1, 2, 2]
    drawn = list(data.RandomSampler(range(3), replacement=True, num_samples=5000))
    assert len(drawn) == 5000 and set(drawn) == {0, 1, 2}
    assert set(data.WeightedRandomSampler([0, 1, 0], 9)) == {1}


@pytest.mark.emulator
def test_pin_memory():
    (batch,) = data.DataLoader([{"x": jittensor.ones(2), "name": "a"}], pin_memory=True)
    assert batch["x"].is_pinned() and batch["name"] == ["a"]
