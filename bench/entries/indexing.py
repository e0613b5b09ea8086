import numpy as np

from bench.entries import MASK, MATRIX, T, entry, index

# The nodes of a graph, and a message along each edge.
NODES, MESSAGES, TARGETS = T(5000, 64), T(20_000, 64), index(5000, 20_000)
COLUMNS = index(1000, 1000, 1000)
DISTINCT = T(2500, dtype="int64", then=lambda array: np.random.default_rng(0).permutation(5000)[:2500])
POSITIONS = index(1_000_000, 250_000)
TABLE = T(50_000, 128)
LENGTHS = T(2500, dtype="int64", then=lambda array: np.resize([3, 13, 0, 16], 2500))
OFFSETS = T(2501, dtype="int64", then=lambda array: np.cumsum([0, *np.resize([3, 13, 0, 16], 2500)]))

entry("__getitem__", NODES, TARGETS)
entry("index_put", NODES, (TARGETS,), MESSAGES, True)
entry("index_select", NODES, 0, TARGETS)
entry("index_add", NODES, 0, TARGETS, MESSAGES)
entry("index_copy", NODES, 0, DISTINCT, T(2500, 64))
entry("index_fill", NODES, 0, DISTINCT, 1.5)
entry("gather", MATRIX, 1, COLUMNS)
entry("take_along_dim", MATRIX, COLUMNS, 1)
entry("scatter scatter_add", MATRIX, 1, COLUMNS, MATRIX)
for reduce in ("sum", "prod", "mean", "amax", "amin"):
    entry(
        f"scatter_reduce.{reduce}",
        NODES,
        TARGETS,
        MESSAGES,
        reduce,
        call=lambda t, x, i, v, how: x.scatter_reduce(0, i[:, None].expand_as(v), v, how, include_self=False),
    )
    if reduce != "sum":
        entry(f"index_reduce.{reduce}", NODES, 0, TARGETS, MESSAGES, reduce)
entry("take", MATRIX, POSITIONS)
entry("put", MATRIX, POSITIONS, T(250_000), True)
entry("_unsafe_masked_index", NODES, T(20_000, 1, dtype="bool"), [TARGETS], 0.0)
entry("_unsafe_masked_index_put_accumulate", NODES, T(20_000, 1, dtype="bool"), [TARGETS], MESSAGES)
entry("masked_select", MATRIX, MASK)
entry("masked_scatter", MATRIX, MASK, MATRIX)
entry("nonzero argwhere", MASK)
entry("nonzero_static", MASK, size=600_000)
entry("unravel_index", POSITIONS, (100, 100, 100))
entry("nn.functional.one_hot", index(100, 10_000), 100)
entry("nn.functional.embedding", index(50_000, 32, 512), TABLE)
entry("nn.functional.embedding_bag", index(50_000, 20_000), TABLE, OFFSETS, mode="sum", include_last_offset=True)
entry("_segment_reduce.lengths", MESSAGES, LENGTHS, call=lambda t, x, n: t.segment_reduce(x, "sum", lengths=n))
entry("_segment_reduce.offsets", MESSAGES, OFFSETS, call=lambda t, x, o: t.segment_reduce(x, "max", offsets=o))
