"""Fourier transforms, whole and short-time, and the windows that go with them."""
