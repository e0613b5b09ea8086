"""Operators that compute each element of the result from the matching elements of their operands."""

TAKES_LIMITED_DTYPES = True
