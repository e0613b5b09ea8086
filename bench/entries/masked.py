from bench.entries import MASK, MATRIX, T, entry

entry("masked.sum masked.mean masked.median masked.var masked.std masked.logsumexp", MATRIX, 1, mask=MASK)
entry("masked.amax masked.amin masked.argmax masked.argmin", MATRIX, 1, mask=MASK)
entry("masked.cumsum masked.softmax masked.log_softmax masked.softmin", MATRIX, 1, mask=MASK)
entry("masked.prod masked.cumprod", T(1000, 1000, low=0.9, high=1.1), 1, mask=MASK)
entry("masked.norm masked.normalize", MATRIX, 2.0, 1, mask=MASK)
entry("masked.logaddexp", MATRIX, MATRIX, input_mask=MASK)
