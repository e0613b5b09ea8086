"""Convolutions in one to three dimensions, and their gradients."""
