"""A softmax over many classes that spends little on the rare ones."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.nn.modules.container import ModuleList, Sequential
from jittensor.nn.modules.linear import Linear
from jittensor.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """Classes are numbered from the most frequent. Those from each cutoff on share one logit of the head.

    Each such cluster has a softmax of its own, on `div_value` times fewer features than the one before.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        steps = itertools.pairwise([0, *self.cutoffs])
        if len(self.cutoffs) < 2 or not all(low < high == int(high) for low, high in steps):
            raise ValueError(f"AdaptiveLogSoftmaxWithLoss: cutoffs must be rising integers from 1 to {n_classes - 1}")
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            sizes = in_features, int(in_features // div_value**depth), high - low
            self.tail.append(Sequential(*[Linear(*pair, False, device, dtype) for pair in itertools.pairwise(sizes)]))

    def reset_parameters(self) -> None:
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log-probability of each target, and their negated mean."""
        if target_.ndim > 1 or not input_.ndim or input_.shape[:-1] != target_.shape:
            shapes = f"{list(input_.shape)} and {list(target_.shape)}"
            raise RuntimeError(f"AdaptiveLogSoftmaxWithLoss: expected one target for each row, got {shapes}")
        rows, classes = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1).long()
        if ((classes < 0) | (classes >= self.n_classes)).any():
            raise RuntimeError(f"AdaptiveLogSoftmaxWithLoss: targets must be in [0, {self.n_classes - 1}]")
        within, entries = rows.new_zeros(len(rows)), classes
        for index, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            is_member = (classes >= low) & (classes < high)
            if len(members := is_member.nonzero()[:, 0]):
                found = _log_probability(self.tail[index](rows[members]), classes[members] - low)
                within = within.index_copy(0, members, found.to(within.dtype))
                entries = entries.masked_fill(is_member, self.shortlist_size + index)
        output = (within + _log_probability(self.head(rows), entries)).reshape(target_.shape)
        return _ASMoutput(output, -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        head = self.head(input).log_softmax(-1)
        common, *clusters = head.split([self.shortlist_size] + [1] * self.n_clusters, -1)
        rare = [share + layers(input).log_softmax(-1) for share, layers in zip(clusters, self.tail, strict=True)]
        return aten.cat([common, *rare], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row. Only rows in which a cluster leads the head need the clusters."""
        best = self.head(input).argmax(1)
        if (is_open := best >= self.shortlist_size).any():
            best[is_open] = self.log_prob(input[is_open]).argmax(1)
        return best


def _log_probability(logits: Tensor, classes: Tensor) -> Tensor:
    return logits.log_softmax(1).gather(1, classes[:, None])[:, 0]
