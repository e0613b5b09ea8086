"""Other shapes and strides over the same storage."""
