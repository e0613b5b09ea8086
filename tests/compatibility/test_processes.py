"""Shared memory, and `multiprocessing.spawn`."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import jittensor
from jittensor import multiprocessing

WRITERS = """
import torch, torch.multiprocessing as mp

def write(rank, model, private):
    model.weight.data[0, rank] = private[rank] = rank + 1

if __name__ == "__main__":
    model, private = torch.nn.Linear(2, 1, device="meta").to_empty(device="cpu").share_memory(), torch.zeros(2)
    mp.spawn(write, (model, private), nprocs=2)
    print(model.weight.tolist(), private.tolist())
"""


def test_spawned_processes_write_to_shared_parameters(tmp_path):
    (script := tmp_path / "script.py").write_text(WRITERS)
    done = subprocess.run([sys.executable, "-m", "jittensor", "run", script], capture_output=True, text=True)
    assert done.stdout == "[[1.0, 2.0]] [0.0, 0.0]\n", done.stderr


def test_sharing_keeps_values_and_views():
    whole = jittensor.tensor([1.0, 2.0, 3.0])
    array, part, twin = whole.numpy(), whole[1:], jittensor.tensor([4.0])
    copy = jittensor._lazy_clone(twin).share_memory_().fill_(5)
    assert part.share_memory_() is part and whole.is_shared() and jittensor.empty(0).share_memory_().is_shared()
    part.fill_(0)
    assert (whole.tolist(), twin.tolist(), copy.tolist()) == ([1, 0, 0], [4], [5])
    np.testing.assert_array_equal(array, [1, 2, 3])
    with pytest.raises(RuntimeError, match="cannot be resized"):
        whole.resize_(100)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_shared_memory_goes_with_its_tensor():
    tensor = jittensor.empty(4).share_memory_()
    path = f"/proc/self/fd/{tensor.untyped_storage().owner.descriptor}"
    assert "memfd" in os.readlink(path)
    del tensor
    assert not os.path.lexists(path)


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        (lambda: 1 / 0, multiprocessing.ProcessRaisedException, "(?s)process 1 raised.*ZeroDivisionError"),
        (lambda: sys.exit(3), multiprocessing.ProcessExitedException, "process 1 terminated with exit code 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), multiprocessing.ProcessExitedException, "signal SIGKILL"),
    ],
)
def test_one_failure_stops_the_others(failure, error, message):
    def work(rank):
        return failure() if rank else time.sleep(600)

    context = multiprocessing.start_processes(work, nprocs=2, join=False, start_method="fork")
    with pytest.raises(error, match=message):
        while not context.join():
            pass
    assert not any(each.is_alive() for each in context.processes)
