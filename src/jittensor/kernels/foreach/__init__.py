"""Operators on lists of tensors, and the means to run a whole list in one launch. See docs/foreach.md."""

# Such a tensor goes to the operator for one tensor, whose own family then decides.
TAKES_LIMITED_DTYPES = True
