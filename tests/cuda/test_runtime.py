"""Devices, seeds, and tensors that live on devices."""

import copy
import os
import pickle
import subprocess
import sys
import threading

import pytest

import jittensor as jt
from jittensor import nn

two_devices = pytest.mark.skipif("jt.cuda.device_count() < 2", reason="it needs two devices")


def test_importing_and_seeding_start_no_driver():
    program = """if True:
        import sys, jittensor as jt
        jt.ones(1).is_pinned()
        assert not [name for name in sys.modules if "cuda" in name], sys.modules
        jt.cuda.manual_seed_all(1), jt.cuda.empty_cache(), jt.cuda.reset_peak_memory_stats()
        with jt.cuda.device(-1), jt.cuda.stream(None):
            assert not jt.cuda.is_initialized() and jt.cuda.memory_allocated() == 0
        assert not {"cuda", "jittensor.runtime.cuda.emulator"} & sys.modules.keys()
        if not jt.cuda.is_available():
            try:
                jt.ones(1, device="cuda")
            except RuntimeError as error:
                assert "NVIDIA driver" in str(error) or "pip install" in str(error)
            else:
                raise AssertionError
    """
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"JITTENSOR_CUDA": ""}, check=True)


def test_describing_devices():
    jt.cuda.init()
    assert jt.cuda.is_available() and jt.cuda.is_initialized() and jt.cuda.is_bf16_supported()
    properties = jt.cuda.get_device_properties("cuda:0")
    assert jt.cuda.get_device_capability() == (properties.major, properties.minor)
    assert jt.cuda.get_device_name(0) == properties.name
    assert 0 < jt.cuda.mem_get_info()[0] <= properties.total_memory
    with pytest.raises(RuntimeError, match="no device cuda:99"):
        jt.cuda.set_device(99)
    with pytest.raises(ValueError, match="expected a CUDA device"):
        jt.cuda.synchronize("cpu")
    assert jt.cuda.current_device() == 0


@two_devices
def test_the_current_device_belongs_to_a_thread():
    seen = []
    with jt.cuda.device(1):
        x = jt.ones(2, device="cuda")
        worker = threading.Thread(target=lambda: seen.extend([jt.cuda.current_device(), (x + x).tolist()]))
        worker.start()
        worker.join()
        with jt.cuda.device_of(jt.ones(1)):
            assert jt.ones(1).cuda().get_device() == 1
    assert seen == [0, [2, 2]] and x.get_device() == 1 and x.cpu().get_device() == -1
    assert jt.ones(2, device="cuda").get_device() == 0
    with jt.cuda.device_of(x):
        assert jt.cuda.current_device() == 1


@two_devices
def test_copies_and_gradients_cross_devices():
    leaf = jt.arange(6.0).view(2, 3).requires_grad_()
    first = leaf.cuda() * 2
    second = first.T[::2].to("cuda:1", jt.float64) ** 2
    assert second.device == jt.device("cuda:1") and second.tolist() == [[0, 36], [16, 100]]
    second.backward(jt.ones(2, 2, dtype=jt.float64, device="cuda:1"))
    assert leaf.grad.is_cpu and leaf.grad.tolist() == [[0, 0, 16], [24, 0, 40]]
    target = jt.zeros(3, 2, device="cuda:1")
    target[:, 1] = first[1].detach()
    assert target.tolist() == [[0, 6], [0, 8], [0, 10]]


def test_mixed_devices_raise_but_cpu_scalars_join():
    x, scale = jt.ones(3, device="cuda"), jt.tensor(2.0)
    for other in [jt.ones(3), *[jt.ones((), device=index) for index in range(1, jt.cuda.device_count())]]:
        with pytest.raises(RuntimeError, match="same device"):
            x + other
    with pytest.raises(RuntimeError, match="cannot be written"):
        scale.mul_(x[0])
    assert (x * scale).tolist() == (scale * x).tolist() == x.mul_(scale.pin_memory()).tolist() == [2, 2, 2]
    weight = jt.tensor(3.0, requires_grad=True)
    (x[0] * weight).backward()
    assert weight.grad.is_cpu and weight.grad.item() == 2


def test_indices_from_the_cpu_and_bad_ones():
    x = jt.arange(5.0, device="cuda")
    x[jt.tensor([0])] = 7.0
    assert x[jt.tensor([4, 0])].tolist() == x[[4, 0]].tolist() == [4, 7]
    assert x[jt.arange(5) > 2].tolist() == [3, 4]
    with pytest.raises(RuntimeError, match="device"):
        jt.ones(3)[jt.tensor([0], device="cuda")]
    with pytest.raises(IndexError, match="9"):
        x[jt.tensor([9], device="cuda")]
        jt.cuda.synchronize()
    jt.cuda.synchronize()
    assert (x + 1).tolist() == [8, 2, 3, 4, 5]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_duplicates_keep_device_and_sharing(duplicate):
    x = jt.arange(4.0, device=jt.cuda.device_count() - 1)
    whole, part, empty = duplicate((x, x[2:], x.new_empty(0)))
    part.zero_()
    assert whole.device == empty.device == x.device
    assert whole.tolist() == [0, 1, 0, 0] and x.tolist() == [0, 1, 2, 3]


def test_printing():
    assert repr(jt.tensor([1.5, 2], device="cuda")) == "tensor([1.5000, 2.0000], device='cuda:0')"
    assert repr(jt.arange(2000, device="cuda")) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999], device='cuda:0')"


def test_modules_move_with_their_gradients():
    layer = nn.BatchNorm1d(2)
    weight = layer.weight
    weight.grad = jt.ones(2)
    assert layer.cuda().weight is weight and weight.is_cuda and weight.grad.is_cuda and layer.running_mean.is_cuda
    (weight * 2).backward(jt.ones(2, device="cuda"))
    assert layer.cpu().weight.grad.tolist() == [3, 3]


def draw(*devices, **options):
    return [jt.rand(5, device=device, **options).tolist() for device in devices]


def test_a_seed_gives_the_numbers_of_the_cpu():
    jt.manual_seed(3)
    expected, normal = draw("cpu", "cpu", "cpu"), jt.randn(1000)
    jt.manual_seed(3)
    jt.cuda.manual_seed_all(3)
    assert draw("cuda", "cpu", "cuda") == expected and jt.cuda.initial_seed() == 3
    assert (jt.randn(1000, device="cuda").cpu() - normal).abs().max() < 1e-5
    assert draw("cuda", "cuda", generator=jt.Generator("cuda").manual_seed(3)) == expected[:2]


def test_a_device_can_have_a_seed_of_its_own():
    one, two = (draw("cpu", generator=jt.Generator().manual_seed(seed)) for seed in (1, 2))
    jt.manual_seed(1)
    jt.cuda.manual_seed(2)
    assert draw("cuda", "cpu") == two + one
    jt.manual_seed(1)
    assert draw("cuda") == one


@pytest.mark.parametrize("device_seed", [1, 2])
@pytest.mark.parametrize("order", [1, -1])
def test_states_are_restored_in_either_order(device_seed, order):
    jt.manual_seed(1)
    jt.cuda.manual_seed(device_seed)
    draw("cpu", "cuda")
    saved = [(jt.set_rng_state, jt.get_rng_state()), (jt.cuda.set_rng_state_all, jt.cuda.get_rng_state_all())]
    expected = draw("cuda", "cpu", "cuda")
    jt.cuda.seed_all()
    for restore, state in saved[::order]:
        restore(state)
    assert draw("cuda", "cpu", "cuda") == expected
    with pytest.raises(RuntimeError, match="16 bytes"):
        jt.cuda.set_rng_state(jt.zeros(5, dtype=jt.uint8))
    jt.seed()
