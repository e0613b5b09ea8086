"""Joining, repeating, reversing, padding and masking: operators that move elements by their position."""

TAKES_LIMITED_DTYPES = True
