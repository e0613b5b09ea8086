import numpy as np

from bench.entries import T, entry, index

entry("searchsorted", T(2048, 64, then=np.sort), T(2048, 128))
entry("bucketize", T(500, 500), T(255, then=np.sort))
entry("isin", index(50_000, 100_000), index(50_000, 1000))
entry("unique", index(1 << 40, 200_000), return_inverse=True, return_counts=True)
entry("unique_consecutive", T(1_000_000, low=0, high=50_000, dtype="int64", then=np.sort), return_counts=True)
