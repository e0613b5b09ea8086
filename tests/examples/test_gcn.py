import re

import numpy as np
import pytest
import torch

import jittensor
from tests.examples.test_training import load, run


@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
def test_gcn_gives_pytorchs_losses(device):
    def losses(t, device):
        example = load("train_gcn", t)
        graph, model = example.make_graph(300, 0, device), example.GCN(8).to(device)
        model.load_state_dict({key: t.tensor(value.numpy()) for key, value in weights.items()})
        optimizer = example.make_optimizer(model, 0.03)
        return [example.train_step(model, optimizer, graph) for _ in range(20)]

    torch.manual_seed(0)
    weights = load("train_gcn", torch).GCN(8).state_dict()
    want = losses(torch, "cpu")
    assert want[-1] < 0.5 * want[0]
    np.testing.assert_allclose(losses(jittensor, device), want, rtol=0, atol=1e-4)


def test_gcn_finds_the_communities(capsys, device):
    if device != "cpu":
        pytest.skip("the graph is too large for the emulator")
    run("train_gcn", "--nodes=4000", "--width=8")
    assert float(re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out)[-1]) > 95


def test_too_small_a_graph_is_explained(capsys):
    with pytest.raises(SystemExit, match="2"):
        run("train_gcn", "--nodes=9")
    assert "at least 10 nodes" in capsys.readouterr().err
