import os
import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device under test")
    parser.addoption("--full", action="store_true", help="sweep every dtype, rather than a fixed slice")
    parser.addoption("--block-numba", action="store_true", help="fail on any compile: the cache must be warm")
    parser.addoption("--architectures", default="", help="also compile each CUDA kernel for these, such as 80,90")


def pytest_configure(config):
    # Tests of CUDA run on the emulator, unless the variable is set to nothing, which chooses a real device.
    os.environ.setdefault("JITTENSOR_CUDA", "emulate")
    os.environ.setdefault("JITTENSOR_EMULATED_DEVICES", "2")
    if config.getoption("--block-numba"):
        sys.modules["numba"] = None
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(autouse=True)
def sound_cuda_kernels(request):
    """With `--architectures`, fail a test whose kernels spill or stray into float64 on a real device."""
    if not (architectures := request.config.getoption("--architectures")):
        yield
        return
    from jittensor.runtime.cuda import launch
    from tests.cuda.soundness import problems

    units = []
    launch.observers.append(units.append)
    yield
    launch.observers.remove(units.append)
    assert not [each for unit in set(units) for name in architectures.split(",") for each in problems(unit, int(name))]
