"""Wrappers that spread a model over devices. Here they use one."""

from jittensor.nn.parallel.data_parallel import DataParallel, data_parallel
from jittensor.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
