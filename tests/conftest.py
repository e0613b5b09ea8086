import sys

import pytest


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device under test")
    parser.addoption("--full", action="store_true", help="sweep every dtype, rather than a fixed slice")
    parser.addoption("--block-numba", action="store_true", help="fail on any compile: the cache must be warm")


def pytest_configure(config):
    if config.getoption("--block-numba"):
        sys.modules["numba"] = None
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def device(request):
    return request.config.getoption("--device")
