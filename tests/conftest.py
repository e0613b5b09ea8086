import os
import sys

import pytest

# Without --full, the emulator checks the derivatives of one case in this many: always the same ones.
CUDA_SLICE = 4
INSPECTED = pytest.StashKey[set]()


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device under test")
    parser.addoption("--full", action="store_true", help="sweep every dtype, rather than a fixed slice")
    parser.addoption("--checked", action="store_true", help="test every access of every kernel against its buffer")
    parser.addoption("--block-numba", action="store_true", help="fail on any compile: the cache must be warm")
    parser.addoption("--architectures", default="", help="also compile each CUDA kernel for these, such as 80,90")
    parser.addoption("--every-kernel", action="store_true", help="fail if --architectures missed a CUDA kernel")


def pytest_configure(config):
    # Tests of CUDA run on the emulator, unless the variable is set to nothing, which chooses a real device.
    os.environ.setdefault("JITTENSOR_CUDA", "emulate")
    os.environ.setdefault("JITTENSOR_EMULATED_DEVICES", "2")
    config.addinivalue_line("markers", "emulator: needs the emulator, and is skipped on a real device")
    config.stash[INSPECTED] = set()
    if config.getoption("--checked"):
        os.environ["JITTENSOR_CHECKED"] = "1"
    if config.getoption("--block-numba"):
        sys.modules["numba"] = None
    import torch

    torch.set_num_threads(1)


def is_in_cuda_slice(item):
    """Values in each case's first dtype; a share of the other dtypes and of the derivatives."""
    if item.path.name != "test_table.py":
        return True
    case, dtype = item.callspec.params["case"], item.callspec.params["dtype"]
    if item.originalname == "test_values":
        return dtype == case.dtypes[0] or case.seed // 16 % CUDA_SLICE == 0
    return item.originalname == "test_gradients" and dtype == "float64" and case.seed // 16 % CUDA_SLICE == 1


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device") == "cuda" and not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if not is_in_cuda_slice(item)])
        items[:] = filter(is_in_cuda_slice, items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("emulator") and os.environ["JITTENSOR_CUDA"] != "emulate":
        pytest.skip("needs the emulator")


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


@pytest.fixture
def set_threads():
    """`set_num_threads`, undone after the test."""
    import jittensor

    before = jittensor.get_num_threads()
    yield jittensor.set_num_threads
    jittensor.set_num_threads(before)


@pytest.fixture
def full(pytestconfig):
    return pytestconfig.getoption("--full")


@pytest.fixture
def architectures(request):
    return [int(name) for name in request.config.getoption("--architectures").split(",") if name]


@pytest.fixture(autouse=True)
def sound_cuda_kernels(request, architectures):
    """With `--architectures`, fail a test whose kernels spill or stray into float64 on a real device."""
    if not architectures:
        yield
        return
    from jittensor.cli.calls import call_of, uses_cuda
    from jittensor.dispatch import plan_cache
    from jittensor.runtime.cuda import launch
    from tests.cuda import soundness

    units, calls = [], []

    def see(operator, arguments):
        calls.append(call_of(operator, arguments))

    launch.observers.append(units.append)
    plan_cache.observers.append(see)
    yield
    launch.observers.remove(units.append)
    plan_cache.observers.remove(see)
    request.config.stash[INSPECTED] = soundness.inspected
    soundness.check(units, list(filter(uses_cuda, calls)), architectures, request.config.getoption("--full"))


@pytest.fixture(autouse=True)
def usable_device(request):
    """A kernel's fault loses a real device for the whole process. A worker then ends, and xdist starts another."""
    yield
    if os.environ["JITTENSOR_CUDA"] != "emulate" and hasattr(request.config, "workerinput"):
        from jittensor.runtime.cuda import session

        try:
            if session.is_initialized():
                session.driver().synchronize()
        except RuntimeError as error:
            os.write(2, f"{request.node.nodeid}: {error}\n".encode())
            os._exit(1)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    node.config.stash[INSPECTED].update(getattr(node, "workeroutput", {}).get("inspected", ()))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):
        config.workeroutput["inspected"] = sorted(config.stash[INSPECTED])
    elif config.getoption("--every-kernel"):
        from tests.cuda.soundness import every_kernel

        if missed := sorted(every_kernel() - config.stash[INSPECTED]):
            print("\nNo test compiled these CUDA kernels without float64 operands:", *missed, sep="\n  ")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
