"""What a process makes of the way in which it was started, and the signatures."""

import inspect
import json
import os
import sys

import pytest
import torch

import jittensor
import jittensor.distributed as dist
from jittensor.distributed import _environment, _launcher
from jittensor.runtime.threads import usable_cores
from tests.distributed.jobs import run, succeed, through_jittensor

SHOW = """
import json, os, sys, jittensor as torch
names = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"
assert torch.distributed.is_available() and not torch.distributed.is_initialized() and "mpi4py" not in sys.modules
print(json.dumps([*[os.environ[name] for name in names], torch.get_num_threads(), sys.argv[1:]]) + "\\n", end="")
"""
SPAWN = """
import multiprocessing, sys, jittensor.distributed as dist
def work(options):
    dist.init_process_group("gloo", **options)
if __name__ == "__main__":
    for method, options in (("spawn", {"rank": 0, "world_size": 2}), ("fork", {}), ("fork", {"world_size": 1})):
        child = multiprocessing.get_context(method).Process(target=work, args=(options,))
        child.start(), child.join()
        print(child.exitcode)
"""


def test_ranks_get_torchruns_variables_their_cores_and_their_arguments(tmp_path):
    (script := tmp_path / "show me.py").write_text(SHOW)
    arguments = [":", "-n", "a b", "$HOME", "é", ""]
    result = succeed(through_jittensor(2, script, *arguments), JITTENSOR_NUM_THREADS=None, OMP_NUM_THREADS=None)
    threads = max(1, usable_cores() // 2)
    assert sorted(map(json.loads, result.stdout.splitlines())) == [[r, "2", r, "2", threads, arguments] for r in "01"]


def test_processes_that_mpi_did_not_start_are_refused(tmp_path):
    (script := tmp_path / "spawn.py").write_text(SPAWN)
    result = succeed([sys.executable, script])
    assert result.stdout.split() == ["1", "1", "0"] and result.stderr.count("jittensor run --nproc N") == 2


def test_torchruns_ranks_are_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(RuntimeError, match=r"cannot reach a world of 2 ranks\. In place of torchrun"):
        dist.init_process_group("nccl")
    assert not dist.is_initialized()


def test_a_launcher_that_mpi_does_not_know_is_refused():
    slurm = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2, "SLURM_LOCALID": 1, "SLURM_STEP_TASKS_PER_NODE": 2}
    result = run([sys.executable, "-c", "import jittensor; jittensor.distributed.init_process_group()"], **slurm)
    assert result.returncode == 1 and "the launcher started 2 ranks, but MPICH sees 1" in result.stderr


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ("PROCID=9 STEP_NUM_TASKS=11 LOCALID=1 STEP_TASKS_PER_NODE=4(x2),3 NODEID=2", (9, 11, 1, 3)),
        ("PROCID=0 NTASKS=8 LOCALID=0", None),  # a batch script
        ("PROCID=0 STEP_NUM_TASKS=4 LOCALID=0 STEP_TASKS_PER_NODE=4 PTY_PORT=1", None),
    ],
)  # fmt: skip
def test_slurms_variables(variables, place, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(f"SLURM_{pair}".split("=") for pair in variables.split()))
    assert _environment.announced_place() == place


def test_a_missing_mpiexec_is_explained(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda *arguments, **keywords: None)
    assert _launcher.launch(2, ["script.py"]) == 1
    assert "jittensor[mpi]" in capsys.readouterr().err


def test_calls_before_the_start_are_explained():
    for call in (
        dist.get_rank,
        dist.barrier,
        lambda: jittensor.nn.parallel.DistributedDataParallel(jittensor.nn.ReLU()),
    ):
        with pytest.raises(ValueError, match="make sure to call init_process_group"):
            call()


def test_signatures_are_pytorchs():
    def parameters(function):
        simple = bool | int | str | None
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, isinstance(p.default, simple) and p.default) for p in found if p.name[0] != "_"]

    pairs = [(getattr(dist, name), getattr(torch.distributed, name)) for name in dist.__all__]
    pairs = [pair for pair in pairs if inspect.isfunction(pair[0]) or pair[0] is dist.P2POp]
    ours, theirs = [library.nn.parallel.DistributedDataParallel for library in (jittensor, torch)]
    pairs += [(getattr(ours, name), getattr(theirs, name)) for name in ("__init__", "join", "register_comm_hook")]
    assert len(pairs) > 50
    assert [ours.__name__ for ours, theirs in pairs if parameters(ours) != parameters(theirs)] == []
