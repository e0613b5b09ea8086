"""Distances and similarities between vectors."""

from jittensor.dispatch.binding import bind_function

__all__ = ["cosine_similarity", "pairwise_distance", "pdist"]

cosine_similarity = bind_function("cosine_similarity", "function")
pairwise_distance = bind_function("pairwise_distance", "function")
pdist = bind_function("pdist", "function")
