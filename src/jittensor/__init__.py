"""A JIT-compiling tensor runtime with PyTorch's API: `import jittensor as torch`."""

import os as _os
import typing as _typing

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
