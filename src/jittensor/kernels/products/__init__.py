"""Products beyond the matrix product: contractions such as `einsum`, and powers and exponentials of matrices."""
