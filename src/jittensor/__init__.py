"""A JIT-compiling tensor runtime with PyTorch's API: `import jittensor as torch`."""

import os as _os
import sys as _sys
import typing as _typing

# Memory and threads rest on POSIX's C library and on fork, and kernels are written for these two processors.
if _os.name != "posix":
    raise ImportError("jittensor needs Linux or macOS. On Windows, run it under WSL.")
if _os.uname().machine not in ("x86_64", "amd64", "aarch64", "arm64") or _sys.maxsize < 2**63 - 1:
    raise ImportError(f"jittensor needs a 64-bit Python on x86-64 or ARM, and this is {_os.uname().machine}.")

from jittensor.api import public as _public

# As in PyTorch, `import *` brings no submodule: `random` or `signal` would replace the standard library's.
__all__ = [name for name in _public.names() if name[0] != "_" and name not in _public.SUBMODULES]


def __getattr__(name: str) -> _typing.Any:
    globals()[name] = value = _public.look_up(name)
    return value


def __dir__() -> list[str]:
    return _public.names()


# A rank that mpiexec or srun has started needs RANK, its share of the cores, and a failure to end the job.
if any(_name in _os.environ for _name in ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_STEP_NUM_TASKS")):
    __getattr__("distributed")
