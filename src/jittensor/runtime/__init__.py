"""Launching compiled kernels, and the threads that run them."""
