from bench.entries import MATRIX, T, entry

entry("cumsum cummax cummin logcumsumexp", MATRIX, 1)
entry("cumprod", T(1000, 1000, low=0.9, high=1.1), 1)
