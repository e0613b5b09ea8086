"""Rank 1 fails in the way that the first argument names. Each process leaves its id in the folder that follows."""

import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import jittensor as torch

how, folder, is_odd = sys.argv[1], Path(sys.argv[2]), os.environ["RANK"] == "1"
(folder / str(os.getpid())).touch()
if is_odd and how == "raises early":
    raise KeyError("the cause")
if is_odd and how in ("exits early", "returns early"):
    sys.exit(5 if how == "exits early" else 0)
if how in ("raises early", "exits early"):
    time.sleep(600)  # not in MPICH's start, where being killed leaves a file in /dev/shm

dist = torch.distributed
dist.init_process_group()
if not os.fork():  # as a loader's worker
    (folder / str(os.getpid())).touch()
    time.sleep(600)
    os._exit(0)
dist.barrier()
x = torch.frombuffer(bytearray(8 if is_odd and how == "disagrees" else 4), dtype=torch.float32)
if how == "waits":
    print("ready")
    time.sleep(600)
elif how == "is late":
    time.sleep(600) if is_odd else dist.monitored_barrier(timeout=timedelta(seconds=0.1))
elif not is_odd or how == "disagrees":
    dist.recv(x) if how == "sends nothing" else dist.all_reduce(x)
    print("the job went on")
elif how == "raises":
    try:
        raise KeyError("the cause")
    finally:
        dist.destroy_process_group()
elif how == "is killed":
    os.kill(os.getpid(), signal.SIGKILL)
