"""What scripts call in PyTorch's module of this name."""


def _init_for_cuda_graphs() -> None:
    """Does nothing: this profiler needs no preparing."""
