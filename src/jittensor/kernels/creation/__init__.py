"""New tensors: empty, filled and ranges."""

TAKES_LIMITED_DTYPES = True
