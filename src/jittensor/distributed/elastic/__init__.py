"""Of PyTorch's elastic launcher, only the decorator that scripts put on their `main`."""
