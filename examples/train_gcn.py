"""Train a graph convolutional network to tell the communities of a random graph, from the labels of a few nodes."""

import argparse
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import jittensor as torch
from jittensor import nn
from jittensor.nn import functional as F

COMMUNITIES, WORDS = 8, 512
EDGES_OF_NODE, WORDS_OF_NODE = 8, 12
# How often an edge stays within a community, a word is one of that community's own, and a node's label is known.
LOYALTY, TOPICALITY, LABELLED = 0.7, 0.15, 0.1


class Graph(NamedTuple):
    adjacency: torch.Tensor  # CSR
    words: torch.Tensor  # COO: how often each node uses each word
    labels: torch.Tensor
    known: torch.Tensor  # the nodes to train on
    held_out: torch.Tensor


def make_graph(nodes: int, seed: int, device: str) -> Graph:
    """Node i is in community `i % COMMUNITIES`, and so is word i."""
    random = np.random.default_rng(seed)

    def choose(for_each: int, choices: int, bias: float) -> np.ndarray:
        choosers = np.arange(nodes).repeat(for_each)
        own = random.integers(choices // COMMUNITIES, size=len(choosers)) * COMMUNITIES + choosers % COMMUNITIES
        anywhere = random.integers(choices, size=len(choosers))
        return np.stack([choosers, np.where(random.random(len(choosers)) < bias, own, anywhere)])

    def count(pairs: np.ndarray, columns: int) -> torch.Tensor:
        indices, ones = torch.tensor(pairs, device=device), torch.ones(pairs.shape[1], device=device)
        return torch.sparse_coo_tensor(indices, ones, (nodes, columns), check_invariants=True).coalesce()

    edges, loops = choose(EDGES_OF_NODE, nodes, LOYALTY), np.tile(np.arange(nodes), (2, 1))
    links = count(np.concatenate([edges, edges[::-1], loops], axis=1), nodes)
    words = count(choose(WORDS_OF_NODE, WORDS, TOPICALITY), WORDS)
    order, cut = torch.tensor(random.permutation(nodes), device=device), int(nodes * LABELLED)
    return Graph(normalized(links), words, torch.arange(nodes, device=device) % COMMUNITIES, order[:cut], order[cut:])


def normalized(links: torch.Tensor) -> torch.Tensor:
    """Each edge is divided by the geometric mean of the degrees of its ends."""
    scales, (rows, columns) = (links @ torch.ones(len(links), device=links.device)).rsqrt(), links.indices()
    weights = links.values() * scales[rows] * scales[columns]
    return torch.sparse_coo_tensor(links.indices(), weights, links.shape, check_invariants=True).to_sparse_csr()


class GCN(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed, self.classify = nn.Linear(WORDS, width), nn.Linear(width, COMMUNITIES)

    def forward(self, graph: Graph) -> torch.Tensor:
        hidden = F.silu(graph.adjacency @ self.embed(graph.words))
        return graph.adjacency @ self.classify(hidden)


def make_optimizer(model: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr=learning_rate)


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, graph: Graph) -> float:
    optimizer.zero_grad()
    loss = F.cross_entropy(model(graph)[graph.known], graph.labels[graph.known])
    loss.backward()
    optimizer.step()
    return loss.item()


@torch.no_grad()
def accuracy(model: nn.Module, graph: Graph) -> float:
    return (model(graph).argmax(1) == graph.labels)[graph.held_out].sum().item() / len(graph.held_out)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--nodes", type=int, default=20_000, help="of the graph; at least 10")
    parser.add_argument("--steps", type=positive, default=50, help="each takes the whole graph")
    parser.add_argument("--width", type=positive, default=64, help="of the hidden layer")
    parser.add_argument("--learning-rate", type=float, default=0.01, help="of AdamW")
    parser.add_argument("--seed", type=int, default=0, help="of the graph and the weights")
    parser.add_argument("--device", default="cpu", help="where to train")
    args = parser.parse_args()
    if args.nodes * LABELLED < 1 or args.seed < 0:
        parser.error("there must be at least 10 nodes, and the seed cannot be negative")

    torch.manual_seed(args.seed)
    graph, model = make_graph(args.nodes, args.seed, args.device), GCN(args.width).to(args.device)
    optimizer = make_optimizer(model, args.learning_rate)
    for step in tqdm(range(1, args.steps + 1), unit="step", disable=None):
        loss = train_step(model, optimizer, graph)
        if step % 10 == 0 or step == args.steps:
            tqdm.write(f"step {step:3}: training loss {loss:.4f}, held-out accuracy {accuracy(model, graph):.2%}")


if __name__ == "__main__":
    main()
