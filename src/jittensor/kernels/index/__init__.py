"""Reading and writing at positions that tensors of indices, or masks, give."""

TAKES_LIMITED_DTYPES = True
