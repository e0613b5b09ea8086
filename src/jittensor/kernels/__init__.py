"""The operators, in families. Each has its declarations, checks, kernels and derivatives in one folder."""
