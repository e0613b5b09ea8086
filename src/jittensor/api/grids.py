"""Functions that combine tensors or indices, and take them as separate arguments."""
