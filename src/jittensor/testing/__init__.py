"""Checks for tests."""

from jittensor.testing._closeness import assert_close

__all__ = ["assert_close"]
