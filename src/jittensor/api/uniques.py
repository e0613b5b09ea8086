"""The distinct values of a tensor."""
