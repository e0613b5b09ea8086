"""Copying, converting and filling."""

TAKES_LIMITED_DTYPES = True
