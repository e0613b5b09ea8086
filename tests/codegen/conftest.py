import numpy as np
import pytest

from jittensor.codegen.arguments import Address
from jittensor.core import dtypes
from jittensor.runtime.launch import Launch, bind


class Array(Address):
    def __init__(self, array, dtype=None):
        super().__init__(dtype or dtypes.BY_NAME[array.dtype.name])
        self.array = array


def _wrap(argument):
    if isinstance(argument, np.ndarray):
        return Array(argument)
    if isinstance(argument, tuple):
        members = [_wrap(member) for member in argument]
        return type(argument)(*members) if hasattr(argument, "_fields") else tuple(members)
    return argument


def _run(kernel, items, *arguments, per_item=False):
    call, placeholders = bind(Launch(kernel, items, 1.0, _wrap(arguments), per_item))
    return call(*[each.array.ctypes.data for each in placeholders])


@pytest.fixture
def run():
    """Launch a kernel on NumPy arrays. `run.typed(array, dtype)` passes one as another dtype."""
    _run.typed = Array
    return _run
