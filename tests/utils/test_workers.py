"""Worker processes: their batches, seeds and errors, and every way in which they end."""

import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import jittensor as torch
from jittensor.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, get_worker_info
from jittensor.utils.data._utils import pool


class Calls(Dataset):
    def __init__(self, function, count=6):
        self.function, self.count = function, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function(index)


def forked(dataset, batch_size=None, **options):
    options = {"num_workers": 2, "timeout": 60, **options}
    return DataLoader(dataset, batch_size, multiprocessing_context="fork", **options)


@pytest.fixture(autouse=True)
def no_process_is_left(monkeypatch):
    monkeypatch.setattr(pool, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(pool, "_POLL_SECONDS", 0.05)
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


def test_large_batches_arrive_in_shared_memory_and_hold_no_descriptor():
    def sample(i):
        return torch.full((50_000,), float(i)), np.full(50_000, i), str(i) * 50_000

    opened = len(os.listdir("/dev/fd"))
    batches = list(forked(Calls(sample), 2))
    assert len(os.listdir("/dev/fd")) <= opened
    for (x, y, text), (our_x, our_y, our_text) in zip(batches, DataLoader(Calls(sample), 2), strict=True):
        assert torch.equal(x, our_x) and torch.equal(y, our_y) and text == our_text
        assert not x.untyped_storage().resizable()


def test_a_view_leaves_its_dataset_behind_and_other_kinds_of_tensor_travel():
    rows = torch.arange(400_000.0).reshape(-1, 4)
    (row,) = next(iter(forked(TensorDataset(rows), sampler=[3])))
    assert row.tolist() == [12, 13, 14, 15] and row.untyped_storage().nbytes() == 16
    sparse, whole, turned = next(iter(forked([(rows[:2].to_sparse(), rows, rows.T)])))
    assert torch.equal(sparse.to_dense(), rows[:2]) and torch.equal(turned, rows.T)
    assert whole.data_ptr() == turned.data_ptr()


def test_long_index_lists():
    groups = [list(range(100_000))] * 4
    assert list(forked(range(100_000), 1, batch_sampler=groups, collate_fn=sum)) == [sum(groups[0])] * 4


def test_seeds_are_distinct_and_reproducible():
    def draw(_):
        return torch.rand(()).item(), random.random(), np.random.rand(), get_worker_info().seed

    def epochs():
        loader = forked(Calls(draw, 2), generator=torch.Generator().manual_seed(1))
        return [value for _ in range(2) for sample in loader for value in sample]

    torch.rand(()).item()
    first = epochs()
    assert first == epochs() and len(set(first)) == 16 and get_worker_info() is None


def test_streams_take_turns_and_persistent_workers_start_afresh():
    class Shares(IterableDataset):
        def __iter__(self):
            return iter(range(self.start, self.start + 2 + 5 * get_worker_info().id))

    def set_start(worker_id):
        get_worker_info().dataset.start = 10 * worker_id

    loader = forked(Shares(), 2, worker_init_fn=set_start, persistent_workers=True)
    next(iter(loader))
    workers = set(multiprocessing.active_children())
    for _ in range(2):
        assert [batch.tolist() for batch in loader] == [[0, 1], [10, 11], [12, 13], [14, 15], [16]]
    assert set(multiprocessing.active_children()) == workers


def test_out_of_order_passes_a_slow_worker():
    release = multiprocessing.get_context("fork").Event()
    batches = iter(forked(Calls(lambda i: i if i or release.wait(60) else None), in_order=False, prefetch_factor=1))
    assert [next(batches) for _ in range(5)] == [1, 2, 3, 4, 5]
    release.set()
    assert list(batches) == [0]


def test_errors_keep_their_type_and_traceback_and_the_epoch_goes_on():
    class Local(OSError):
        pass

    class Fussy(LookupError):
        def __init__(self, first, second):
            self.lock = threading.Lock()

    errors = [KeyError("k"), Local("l"), UnicodeDecodeError("utf-8", b"x", 0, 1, "bad"), Fussy(1, 2)]

    def culprit(index):
        if index < len(errors):
            raise errors[index]
        return threading.Lock() if index == len(errors) else index

    batches = iter(forked(Calls(culprit)))
    for kind in KeyError, Local, UnicodeDecodeError, LookupError:
        with pytest.raises(kind, match=r"(?s)in DataLoader worker process \d.\n.*in culprit"):
            next(batches)
    with pytest.raises(TypeError, match="cannot pickle"):
        next(batches)
    assert list(batches) == [5]
    with pytest.raises(ZeroDivisionError):
        list(forked([1], worker_init_fn=lambda _: 1 / 0))


@pytest.mark.parametrize(
    ("end", "cause"), [(lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"), (lambda: os._exit(3), "code 3")]
)
@pytest.mark.parametrize("victim", [0, 1])
def test_a_death_is_reported_even_while_another_worker_is_awaited(end, cause, victim):
    loader = forked(Calls(lambda i: end() if i == victim else time.sleep(600)), persistent_workers=True)
    batches = iter(loader)
    with pytest.raises(RuntimeError, match=f"exited unexpectedly.*{cause}"):
        next(batches)
    with pytest.raises(RuntimeError, match="were stopped"):
        next(batches)
    loader.dataset.function = int
    assert list(loader) == list(range(6))


def test_timeout_and_a_dropped_iterator_end_stuck_workers():
    stuck = Calls(lambda i: i and time.sleep(600))
    with pytest.raises(RuntimeError, match="timed out"):
        list(forked(stuck, timeout=0.1))
    assert next(iter(forked(stuck))) == 0


PROGRAM = """
import ctypes, multiprocessing, os, signal, sys
import jittensor as torch

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it

class Samples(torch.utils.data.Dataset):
    def __init__(self, context):
        self.table, self.reads = torch.full((100_000,), 7.0), context.Value("i", 0)
    def __len__(self):
        return 4
    def __getitem__(self, index):
        with self.reads.get_lock():
            self.reads.value += 1
        if index >= 2:
            ctypes.PyDLL(None).sleep(100)  # holds the GIL
        return self.table

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    samples = Samples(context)
    batches = iter(torch.utils.data.DataLoader(samples, num_workers=2, multiprocessing_context=context))
    print(next(batches)[0, -1].item(), next(batches)[0, 0].item(), samples.reads.value >= 2, flush=True)
    if sys.argv[2] != "exit":
        next(batches)
"""


@pytest.mark.parametrize("ending", ["kill", "interrupt", "exit"])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_nothing_outlives_the_program(method, ending, tmp_path, pytestconfig):
    is_in_slice = (method, ending) in [("fork", "interrupt"), ("spawn", "kill"), ("forkserver", "kill")]
    if not (is_in_slice or pytestconfig.getoption("--full")):
        pytest.skip("needs --full")
    (script := tmp_path / "train.py").write_text(PROGRAM)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script, method, ending], start_new_session=True, **pipes) as program:
        assert program.stdout.readline() == b"7.0 7.0 True\n", program.stderr.read()
        if ending == "kill":
            program.kill()
        elif ending == "interrupt":
            os.killpg(program.pid, signal.SIGINT)
        # Every descendant holds the pipe, so it closes only when the last has gone.
        assert select.select([program.stdout], [], [], 60)[0] and program.stdout.read() == b""
        assert program.stderr.read().count(b"Traceback") == (ending == "interrupt")
