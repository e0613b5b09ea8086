"""Signal processing."""

from jittensor.signal import windows as windows
