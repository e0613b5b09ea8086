"""Operators on sparse tensors other than products: pointwise ones, sums, softmax, selections and joins."""
