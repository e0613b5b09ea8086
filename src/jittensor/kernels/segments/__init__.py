"""Reductions over runs of rows: segments of a tensor, and bags of embeddings."""
