import numpy as np

from bench.entries import MATRIX, T, entry, index

entry("bincount", index(1000, 1_000_000))
entry("histc", MATRIX, 256)
entry("histogram", MATRIX, 100)
entry("histogramdd", T(200_000, 3), [16, 16, 16])
entry("cov corrcoef", T(128, 5000))
entry("diff gradient trapz cumulative_trapezoid", MATRIX)
entry("trapezoid", MATRIX, T(1000, then=np.sort))
