"""Products of sparse matrices with dense and sparse ones, and sparse linear systems."""
