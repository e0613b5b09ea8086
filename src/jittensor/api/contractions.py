"""Products whose arguments are Python objects rather than an operator's."""
