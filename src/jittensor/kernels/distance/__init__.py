"""Norms of matrices, and distances between vectors."""
