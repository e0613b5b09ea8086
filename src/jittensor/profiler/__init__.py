"""Where a program's time goes: a table by operator, with compile time apart, and a Chrome trace."""

from jittensor.profiler import _utils as _utils
from jittensor.profiler._profile import ProfilerActivity, profile, supported_activities
from jittensor.profiler._recorder import record_function
from jittensor.profiler._schedule import ProfilerAction, schedule
from jittensor.profiler._trace import tensorboard_trace_handler

__all__ = [
    "ProfilerAction", "ProfilerActivity", "profile", "record_function", "schedule", "supported_activities",
    "tensorboard_trace_handler",
]  # fmt: skip
