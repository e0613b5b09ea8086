import numpy as np

from bench.entries import MATRIX, T, entry

LARGE = T(2000, 2000)
WITH_NANS = T(2000, 2000, then=lambda array: np.where(array > 1.8, np.nan, array))

entry("sum mean amax amin argmax argmin logsumexp std var std_mean var_mean", LARGE, 1)
entry("std.unbiased var.unbiased std_mean.unbiased var_mean.unbiased", LARGE, True)
entry("max.reduction_with_dim min.reduction_with_dim hash_tensor", LARGE, 1)
entry("max.reduction_no_dim min.reduction_no_dim count_nonzero", LARGE)
entry("aminmax", LARGE, dim=1)
entry("prod", T(2000, 2000, low=0.9, high=1.1), 1)
entry("nansum nanmean", WITH_NANS, 1)
entry("all any", T(4000, 4000, dtype="bool"), 1)
entry("equal", LARGE, call=lambda library, x: library.equal(x[:1000], x[:1000].detach()))
entry("allclose", MATRIX, MATRIX)
