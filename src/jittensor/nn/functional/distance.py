"""Distances and similarities between vectors."""

__all__: list[str] = []
