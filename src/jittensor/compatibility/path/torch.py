"""`jittensor run` puts this folder on the path, so that child processes too find jittensor as `torch`."""

from jittensor.compatibility import alias

alias.install()
