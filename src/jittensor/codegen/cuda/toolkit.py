"""All that compiling takes from NVIDIA's toolkit: the maths library, and the assembler."""

from __future__ import annotations

import functools
from collections.abc import Callable

MISSING = "compiling for CUDA needs NVIDIA's toolkit: pip install 'jittensor[cuda]'"


@functools.cache
def version() -> str:
    try:
        from cuda.bindings import nvjitlink

        return str(nvjitlink.version())
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"{MISSING} ({str(error).splitlines()[0]})") from None


@functools.cache
def libdevice() -> bytes:
    """The device's C maths library, as LLVM bitcode."""
    from cuda import pathfinder

    with open(pathfinder.find_bitcode_lib("device"), "rb") as file:
        return file.read()


def assemble(ptx: str, architecture: int) -> tuple[bytes, str]:
    """A cubin, and the assembler's account of its registers and spills."""
    from cuda.bindings import nvjitlink

    options = [f"-arch=sm_{architecture}", "-no-cache", "-verbose", "-Xptxas=-v"]
    handle = nvjitlink.create(len(options), options)

    def fetch(size: Callable[[int], int], get: Callable[[int, bytearray], None]) -> bytes:
        get(handle, data := bytearray(size(handle)))
        return bytes(data)

    try:
        source = ptx.encode() + b"\0"
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, source, len(source), "kernel.ptx")
        nvjitlink.complete(handle)
        log = fetch(nvjitlink.get_info_log_size, nvjitlink.get_info_log).decode().rstrip("\0")
        return fetch(nvjitlink.get_linked_cubin_size, nvjitlink.get_linked_cubin), log
    except nvjitlink.nvJitLinkError as error:
        log = fetch(nvjitlink.get_error_log_size, nvjitlink.get_error_log).decode().rstrip("\0")
        raise RuntimeError(f"cannot assemble for sm_{architecture}: {log or error}") from None
    finally:
        nvjitlink.destroy(handle)
