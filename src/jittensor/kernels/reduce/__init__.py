"""Reductions: sums, extremes, moments and norms."""
