"""The release of jittensor, and what scripts ask of PyTorch's build."""

__all__ = ["__version__", "debug", "git_version", "hip", "rocm", "xpu"]
__version__ = "0.1.0"
debug = False
git_version = hip = rocm = xpu = None


def __getattr__(name: str) -> str | None:
    """`cuda` is the release that kernels are built for, or None without a device."""
    if name != "cuda":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import jittensor

    return "13.0" if jittensor.cuda.is_available() else None
