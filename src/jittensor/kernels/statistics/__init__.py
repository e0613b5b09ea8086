"""Histograms, covariances, finite differences and quadrature."""
