"""Utilities."""

from jittensor.utils import dlpack as dlpack
