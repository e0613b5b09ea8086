"""Tensors of integers that stand for `(integer - zero_point) * scale`, and the imitation of them in floats."""
