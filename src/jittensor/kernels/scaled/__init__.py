"""Products of float8 matrices with scales, and of groups of matrices of different sizes."""

TAKES_LIMITED_DTYPES = True
