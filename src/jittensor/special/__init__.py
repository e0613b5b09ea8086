"""Special functions."""

from jittensor.api.namespaces import functions_of as _functions_of

globals().update(_functions_of("special"))
