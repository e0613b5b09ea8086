"""Wrappers that spread training over devices and processes."""

from jittensor.nn.parallel.data_parallel import DataParallel, data_parallel
from jittensor.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
