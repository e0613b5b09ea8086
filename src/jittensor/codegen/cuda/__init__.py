"""Kernels for CUDA devices: the same language, compiled to cubins, or to CPU code for the emulator."""
