"""Optimizer steps that update many tensors at once."""
