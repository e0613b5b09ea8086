"""New tensors: empty, filled and ranges."""
