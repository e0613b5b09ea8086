"""From a call to a launch: the operator table, argument binding, modes, and the cache of plans."""

from jittensor.dispatch.namespace import aten, private
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.dispatch.table import operator

__all__ = ["Buffer", "Plan", "Scalar", "aten", "operator", "private"]
