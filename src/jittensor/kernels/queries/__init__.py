"""Operators that ask about tensors and dtypes, or assert something, and give no tensor."""
