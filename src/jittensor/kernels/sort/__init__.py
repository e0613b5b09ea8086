"""Sorting, and selecting the greatest or least elements."""
