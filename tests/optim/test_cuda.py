"""The optimizers that are written over list operators give the CPU's results on CUDA."""

import pytest

import jittensor as jt
from tests.cuda.devices import assert_devices_agree
from tests.optim.test_formulas import OPTIONS, make, train


@pytest.mark.parametrize(("name", "options"), dict(OPTIONS).items())
def test_parameters(name, options, request):
    if name != "NAdam" and not request.config.getoption("--full"):
        pytest.skip("the operators have their own tests; --full runs every formula")
    tolerance = 500 if name == "Muon" else 1
    assert_devices_agree(lambda device: train(jt, make(jt, name, options, device=device), range(2))[0], tolerance)
