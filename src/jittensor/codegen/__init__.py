"""Python functions to machine code: the kernel vocabulary, the compiler and its cache."""
