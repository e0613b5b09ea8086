from math import inf

from bench.entries import MATRIX, T, entry

EMBEDDINGS = T(4096, 256)

entry("norm linalg.norm linalg.norm.subgradients_at_zero", MATRIX)
entry("norm.fro", MATRIX, "fro")
entry("norm.inf", MATRIX, inf, 1)
entry("norm.nuc", T(200, 200), "nuc")
entry("linalg.vector_norm", MATRIX, 3, 1)
entry("linalg.matrix_norm", T(16, 256, 256), 1)
entry("dist", MATRIX, MATRIX)
entry("renorm", MATRIX, 2, 0, 36.5)
entry("nn.functional.pairwise_distance nn.functional.cosine_similarity", EMBEDDINGS, EMBEDDINGS)
entry("nn.functional.cosine_similarity.pairs", T(128, 1, 128), T(1, 128, 128), -1)
entry("cdist", T(1000, 128), T(1000, 128))
entry("cdist.points", T(8, 512, 3), T(8, 512, 3))
entry("cdist.query", T(1, 128), T(20_000, 128))
entry("cdist.centroids", T(20_000, 64), T(8, 64))
entry("cdist.manhattan", T(300, 128), T(300, 128), 1.0)
entry("cdist.cubic", T(100, 128), T(100, 128), 3.0)
entry("nn.functional.pdist", T(600, 128))
entry("nn.functional.pdist.points", T(1500, 3))
