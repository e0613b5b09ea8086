"""Attention."""

from jittensor.dispatch.binding import bind_function

__all__ = ["scaled_dot_product_attention"]

scaled_dot_product_attention = bind_function("scaled_dot_product_attention", "function")
