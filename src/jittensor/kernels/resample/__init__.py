"""Interpolation: images, signals and volumes resized along each axis by a banded matrix, or by its transpose."""
