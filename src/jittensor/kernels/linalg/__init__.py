"""Factorisations of matrices, and what is solved with them."""


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or a factorisation did not converge."""
