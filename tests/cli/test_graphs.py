"""Compiled functions in manifests."""

import copy
import json
from pathlib import Path

import pytest

from jittensor.cli import graphs, manifest
from jittensor.cli.errors import CommandError

# Never edit this file: it stands for the manifests that users have stored.
VERSION_1 = Path(__file__).with_name("manifest-v1-graph.json")
KEPT_PROGRAM = """\
import jittensor as torch
f = torch.compile(lambda x: (x * torch.tensor([1.0, 2.0])).exp())
for _ in range(2):
    f(torch.ones(9, 2)[1:])
"""
PROGRAM = """\
import jittensor as torch
from jittensor import nn
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Dropout()).to(DEVICE)
optimizer, compiled = torch.optim.SGD(model.parameters(), 0.1), torch.compile(model)

@torch.compile(fullgraph=True)
def step(x):
    optimizer.zero_grad()
    ((model(x) - x) * torch.tensor(0.5)).sum().backward()
    optimizer.step()

@torch.compile(fullgraph=True)
def halve(tensors):
    torch._foreach_mul_(tensors, 0.5)
    return (tensors[0] + 1) * 3

x = torch.ones(32, 64, device=DEVICE)
for _ in range(4):
    step(x)
    compiled(x).backward(x)
    halve([x.clone() for _ in range(4)])
for rows in (32, 32, 31, 31, 30, 30):
    with torch.no_grad():
        compiled(x[:rows])
"""
SHORT_PROGRAM = "import jittensor as t\nt.compile(lambda x: (x * x).exp())(t.empty(9, device=DEVICE))"
# Runs a program on the emulator, and fails unless a folder has the fused kernels that a real device would need.
AUDIT = """\
import os
from jittensor.codegen import cache, loader
from jittensor.compiler import _replay
from jittensor.compiler._program import lowered
from jittensor.runtime.cuda import launch, session

replays = []
_replay.observers.append(replays.append)
exec({program!r})
os.environ["JITTENSOR_CACHE_DIR"] = "image"
with session.assuming(90):
    programs = [_replay.optimised(each.recording) for each in replays]
    actions = [x for graph, first in programs for each in lowered(graph, first + graph.steps) for x in each.actions]
    units = [launch.describe(x)[0] for x in actions if hasattr(x, "kernel") and x.device.type == "cuda"]
assert "fused" in str(units) and all(cache.read(loader.key_of(unit)) for unit in units)
"""


def on(device, program=PROGRAM):
    return program.replace("DEVICE", repr(device))


def test_a_compiled_script_then_compiles_nothing(jittensor, without_compiling, tmp_path):
    (tmp_path / "train.py").write_text(on("cpu"))
    assert "graphs in" in jittensor("warm", "-o", "m.json", "train.py").stderr
    text = (tmp_path / "m.json").read_text()
    assert "SGD" not in text and '"opaque"' in text
    records = json.loads(text)["graphs"]
    assert sum([bool(each["weights"]) for each in records]) == 1  # of three sizes
    for record in records:
        assert graphs.encode(graphs.decode(record, pytest.fail)) == record
    assert jittensor("warm", "--manifest", "m.json", cache="image").stderr == ""
    without_compiling(on("cpu"), cache="image")


@pytest.mark.emulator
@pytest.mark.parametrize("recorded_on", ["cuda", "cpu"])
def test_fused_kernels_compile_without_a_gpu(jittensor, python, tmp_path, recorded_on, pytestconfig):
    pytest.importorskip("cuda.bindings")
    if recorded_on == "cpu" and not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    program = PROGRAM if pytestconfig.getoption("--full") else SHORT_PROGRAM
    if recorded_on == "cpu":  # such a manifest cannot say which tensors would stay on the host
        program = program.replace("torch.tensor(0.5)", "0.5")
    (tmp_path / "train.py").write_text(on(recorded_on, program))
    jittensor("warm", "-o", "m.json", "train.py")
    assert jittensor("warm", "--manifest", "m.json", "--arch", "sm_90", cache="image", JITTENSOR_CUDA="").stderr == ""
    python("-c", AUDIT.format(program=on("cuda", program)))


@pytest.mark.emulator
def test_the_emulator_then_compiles_nothing(jittensor, without_compiling, tmp_path, pytestconfig):
    if not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    (tmp_path / "train.py").write_text(on("cuda"))
    jittensor("warm", "-o", "m.json", "train.py")
    assert jittensor("warm", "--manifest", "m.json", cache="image").stderr == ""
    without_compiling(on("cuda"), cache="image")


def test_version_1_has_graphs(jittensor, without_compiling):
    done = jittensor("warm", "--manifest", VERSION_1, cache="image")
    assert done.stderr == "" and "1 of 1 graph in" in done.stdout
    without_compiling(KEPT_PROGRAM, cache="image")


def damaged(path, value):
    (graph,) = copy.deepcopy(manifest.read(str(VERSION_1)).graphs)
    holder = graph
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return graph


def write(folder, *records):
    document = {"format": manifest.FORMAT, "version": 1, "calls": [], "graphs": records}
    (folder / "m.json").write_text(json.dumps(document))
    return str(folder / "m.json")


@pytest.mark.parametrize("field", ["default_dtype", "blocks", "saved", "calls"])
def test_a_graph_without_its_structure_is_refused(tmp_path, field):
    with pytest.raises(CommandError, match=f'graph 1 has no valid "{field}"'):
        manifest.read(write(tmp_path, damaged([field], 3)))


def test_graphs_that_make_no_sense_are_skipped(jittensor, tmp_path):
    result = ["calls", -1, "results", 0]
    faults = {
        "no dtype 'float8'": damaged(["default_dtype"], "float8"),
        "block 0 has no valid size": damaged(["blocks", 0, "bytes"], -1),
        "no block 99": damaged(["outputs"], [99]),
        "no block -1": damaged([*result, "block"], -1),
        "lies outside block": damaged([*result, "offset"], 4),
        "no valid dtype": damaged([*result, "shape"], "8"),
        "must be an input": damaged(["inputs"], []) | {"weights": [0]},
        'neither "opaque"': damaged(["calls", 0], 3),
        "more than 100,000 calls": damaged(["calls"], [0] * 100_002),
        "ValueError": damaged(["calls", -1, "results"], []),
        "mine::exp in graph 11: a program's own operator": damaged(["calls", -1, "op"], "mine::exp"),
        "ones_like in graph 12: it has no kernel": damaged(["calls", -1, "op"], "ones_like"),
    }
    done = jittensor("warm", "--manifest", write(tmp_path, *faults.values()))
    assert "2 of 12 graphs" in done.stdout
    assert [line for fault, line in zip(faults, done.stderr.splitlines(), strict=True) if fault not in line] == []


def test_graphs_that_do_not_fit_are_left_out(tmp_path, monkeypatch, capsys):
    records = [damaged(["blocks", 0, "bytes"], size) for size in (100, 200)]
    monkeypatch.setattr(manifest, "MAX_BYTES", len(json.dumps(records[0])) + 300)
    manifest.write(path := str(tmp_path / "m.json"), [], records)
    assert manifest.read(path).graphs == records[:1] and "left out 1 graph" in capsys.readouterr().err
