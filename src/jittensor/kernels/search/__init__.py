"""Looking values up in a tensor, and finding its distinct values."""
