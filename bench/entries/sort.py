import numpy as np

from bench.entries import MATRIX, T, entry

ROWS = T(256, 1000)
WITH_NANS = T(256, 1000, then=lambda array: np.where(array > 1.8, np.nan, array))
QUARTILES = T(3, then=lambda array: np.array([0.25, 0.5, 0.75]), constant=True)

entry("sort argsort msort", ROWS)
entry("topk", T(64, 32000), 50)
entry("median", MATRIX, 1)
entry("nanmedian", WITH_NANS, 1)
entry("kthvalue", MATRIX, 100)
entry("mode", T(256, 1000, low=0, high=20, then=np.floor), call=lambda library, x: x.mode().values)
entry("quantile", ROWS, QUARTILES, 1)
entry("nanquantile", WITH_NANS, 0.95, 1)
