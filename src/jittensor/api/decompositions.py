"""Factorisations that PyTorch offers at the top level, beside those in `linalg`."""
