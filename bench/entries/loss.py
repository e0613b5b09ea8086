from typing import Any

import numpy as np

from bench.entries import MATRIX, POSITIVE, T, entry, index


def functional(names: str, *arguments: Any, **keywords: Any) -> None:
    entry(" ".join(f"nn.functional.{name}" for name in names.split()), *arguments, **keywords)


def signs(*shape: int) -> T:
    return T(*shape, then=np.sign, constant=True)


def in_chunks(reduction: str) -> Any:
    return lambda t, *operands: t.nn.functional.linear_cross_entropy(
        *operands, reduction=reduction, options=t.nn.LinearCrossEntropyOptions(allow_retain_graph=True)
    )


TARGETS = T(1000, 1000, constant=True)
PROBABILITIES = T(1000, 1000, low=0.001, high=0.999)
LABELS = T(1000, 1000, low=0, high=1, constant=True)
EMBEDDINGS = T(4096, 256)
HEAD = T(512, 128), T(8000, 128, low=-0.1, high=0.1), index(8000, 512)

functional("cross_entropy nll_loss multi_margin_loss", T(1024, 4000), index(4000, 1024))
functional("cross_entropy.images nll_loss.images", T(4, 21, 128, 128), index(21, 4, 128, 128))
functional("cross_entropy.probabilities", MATRIX, LABELS)
functional("mse_loss l1_loss smooth_l1_loss huber_loss", MATRIX, TARGETS)
functional("binary_cross_entropy", PROBABILITIES, LABELS)
functional("binary_cross_entropy_with_logits multilabel_soft_margin_loss poisson_nll_loss", MATRIX, LABELS)
functional("kl_div", MATRIX, LABELS, reduction="batchmean")
functional("gaussian_nll_loss", MATRIX, TARGETS, POSITIVE)
functional("soft_margin_loss hinge_embedding_loss", MATRIX, signs(1000, 1000))
functional("margin_ranking_loss", MATRIX, MATRIX, signs(1000, 1000))
functional("cosine_embedding_loss", EMBEDDINGS, EMBEDDINGS, signs(4096))
functional("triplet_margin_loss triplet_margin_with_distance_loss", *[EMBEDDINGS] * 3)
functional(
    "multilabel_margin_loss",
    T(512, 1000),
    T(512, 1000, low=0, high=1000, dtype="int64", then=lambda labels: np.where(np.arange(1000) < 5, labels, -1)),
)
functional(
    "ctc_loss",
    T(300, 16, 32, then=lambda logits: logits - np.log(np.exp(logits).sum(-1, keepdims=True))),
    T(16, 60, low=1, high=32, dtype="int64"),
    T(16, low=250, high=301, dtype="int64"),
    T(16, low=40, high=61, dtype="int64"),
)
functional("linear_cross_entropy", *HEAD)
functional("linear_cross_entropy.chunked", *HEAD, call=in_chunks("mean"))
functional("linear_cross_entropy.chunked_none", *HEAD, call=in_chunks("none"))
