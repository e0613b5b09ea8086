"""The small names that scripts meet, beside PyTorch's."""

import copy
import importlib
import re
import threading

import numpy as np
import pytest
import torch

import jittensor
from jittensor.api import missing
from jittensor.compatibility import settings
from jittensor.torch_version import TorchVersion

pytestmark = pytest.mark.filterwarnings("ignore")


def places(t):
    x = t.ones(2)
    with t.device("meta") as entered:
        made = [
            t.zeros(2), t.randn(2), t.arange(2), t.tensor([1]), t.tensor(x), t.as_tensor(x), t.asarray(np.ones(1)),
            t.signal.windows.hann(3), t.fft.fftfreq(2), *t.nn.BatchNorm1d(2).state_dict().values(),
            t.ones(1, device="cpu"), t.zeros_like(x), x.new_tensor([1]), x[[0]], t.add(1, x), x.sum(),
            t.Tensor(2), t.FloatTensor([1]), t.from_numpy(np.ones(1)), t.get_rng_state(),
        ]  # fmt: skip
        with t.device("cpu"):
            made += [t.zeros(1), t.tensor(1)]
        made.append(t.zeros(1))
        other = threading.Thread(target=lambda: made.append(t.zeros(1)))
        other.start()
        other.join()
        return [each.device.type for each in made], entered, t.get_default_device(), repr(x)


def lasting_device(t):
    t.set_default_device("meta")
    try:
        during = t.ones(1).device, t.get_default_device()
    finally:
        t.set_default_device(None)
    return during, t.ones(1).device


def default_type(t):
    t.set_default_tensor_type("torch.DoubleTensor")
    try:
        return t.empty(1).dtype, t.Tensor(1).dtype
    finally:
        t.set_default_tensor_type(t.FloatTensor)


def forked_generator(t):
    before = t.get_rng_state().tolist()
    with t.random.fork_rng():
        t.random.manual_seed(5)
    return t.get_rng_state().tolist() == before


def variables(t):
    x = t.ones(2, requires_grad=True)
    made = [t.autograd.Variable(x * 2), t.autograd.Variable(x.data, requires_grad=True)]
    return made, made[1].data_ptr() == x.data_ptr(), isinstance(x, t.autograd.Variable)


def storages(t):
    x = t.tensor([1.0, 2.0, 3.0])[1:]
    x.storage()[2] = 7
    return x, x.storage().tolist(), len(x.storage()), t.is_storage(x.storage()), t.is_storage(x), x.is_shared()


def sparse_types(t):
    x = t.sparse.FloatTensor(t.tensor([[1]]), t.ones(1), t.Size([3]))
    kinds = isinstance(x, t.sparse.FloatTensor), isinstance(x, t.FloatTensor), x.type(t.sparse.DoubleTensor).type()
    return x, kinds, t.sparse.LongTensor(2, 3), t.sparse.FloatTensor(), t.cuda.HalfTensor, t.cuda.HalfTensor.is_cuda


def older_orders(t):
    x, y = t.tensor([[1.0, 2.0], [3.0, 4.0]]), t.tensor([[2.0, 1.0], [8.0, 4.0]])
    return t.sub(x, 2, y), x.clone().addcmul_(3, x, y), t.addmm(2, x, 3, x, y), x.addmm(2, 3, x, y), x.addmm(2, x, y)


def orders(t):
    last = [t.empty(2, size, 4, 5, memory_format=t.channels_last) for size in (1, 3)]
    others = t.empty(2, 1, 4, 1), t.empty(3).expand(2, 3), t.empty(1, 3).t(), t.empty(2, 3, 4).permute(2, 0, 1)
    return [each.dim_order() for each in (*last, *others, t.empty(()))]


def scripted_types(t):
    pairs = [
        ([t.ones(1)], list[t.Tensor]), ([1], list[t.Tensor]), (None, int | None), ({"a": 1.0}, dict[str, int]),
        ((1, "a"), tuple[int, str]), (1, (str, int)),
    ]  # fmt: skip
    return [t.jit.isinstance(*pair) for pair in pairs], t.jit.is_scripting(), t.jit.annotate(int, 3)


def type_names(t):
    layer = t.nn.Linear(1, 1).type(t.DoubleTensor)
    return [t.typename(each) for each in (layer.weight, layer, t.nn.Linear, 3)], t.newaxis, t.cpu.device_count()


@pytest.mark.parametrize(
    "case",
    [
        places, lasting_device, default_type, forked_generator, variables, storages, sparse_types, older_orders,
        orders, scripted_types, type_names,
    ],
)  # fmt: skip
def test_as_pytorch(case):
    assert repr(case(jittensor)) == repr(case(torch))


def test_importing_everything_keeps_the_standard_modules():
    names = {}
    exec("import random, signal, types\nfrom jittensor import *", names)
    assert names["zeros"] is jittensor.zeros and "__version__" not in names
    assert all(names[each].__name__ == each for each in ("random", "signal", "types"))


def test_the_default_device_leaves_no_mode_behind():
    from jittensor.dispatch.modes import ENTERED

    before = list(ENTERED)
    with pytest.raises(ZeroDivisionError), jittensor.device("meta"):
        raise ZeroDivisionError
    with jittensor.device("cpu"):
        assert before == ENTERED


def test_a_copy_of_a_compiled_module_uses_its_own_weights():
    layer = jittensor.nn.PReLU(init=2.0).requires_grad_(False)
    layer.compile(fullgraph=True)
    other, x = copy.deepcopy(layer), jittensor.tensor([-1.0])
    other.weight.fill_(3)
    assert (layer(x).item(), other(x).item(), list(layer.state_dict())) == (-2, -3, ["weight"])
    assert "forward" in vars(layer) and "forward" not in vars(other)


@pytest.mark.emulator
def test_cuda_as_the_default():
    jittensor.set_default_tensor_type(jittensor.cuda.FloatTensor)
    try:
        made = jittensor.empty(1), jittensor.Tensor(1), jittensor.cuda.LongTensor(1)
        default = jittensor.get_default_device()
    finally:
        jittensor.set_default_tensor_type(jittensor.FloatTensor)
    assert {each.device for each in made} == {default} == {jittensor.device("cuda:0")}
    assert isinstance(made[2], jittensor.cuda.LongTensor) and jittensor.empty(1).is_cpu
    assert jittensor.accelerator.current_accelerator() is jittensor.device("cuda")
    assert jittensor.get_device_module() is jittensor.cuda and jittensor.version.cuda
    assert "allocated_bytes.all.current" in jittensor.cuda.memory_summary()


@pytest.mark.parametrize(
    "other", ["2.13.0", "2.13", "2.9.1", "2.13.0a0", "2.13.0+cpu", "10", "2.13.1.dev2", (2, 9), (3,), "x"]
)
def test_versions_compare_as_pytorchs(other):
    ours, theirs = TorchVersion("2.13.0"), torch.torch_version.TorchVersion("2.13.0")
    assert (ours < other, ours == other, ours >= other) == (theirs < other, theirs == other, theirs >= other)


def test_settings_read_back(monkeypatch):
    monkeypatch.setattr(settings, "_values", dict(settings._values))
    monkeypatch.setattr(jittensor.backends.cuda.matmul, "allow_tf32", True)
    assert jittensor.get_float32_matmul_precision() == "high"
    jittensor.set_float32_matmul_precision("highest")
    assert not jittensor.backends.cuda.matmul.allow_tf32
    jittensor.use_deterministic_algorithms(True, warn_only=True)
    assert jittensor.are_deterministic_algorithms_enabled() and jittensor.get_deterministic_debug_mode() == 1
    with jittensor.backends.cudnn.flags(benchmark=True), jittensor._dynamo.config.patch("novelty", 1):
        assert jittensor.backends.cudnn.benchmark and jittensor._dynamo.config.novelty == 1
    assert not jittensor.backends.cudnn.benchmark and not hasattr(jittensor._dynamo.config, "novelty")
    with pytest.raises(ValueError, match="precision: expected one of"):
        jittensor.set_float32_matmul_precision("low")


@pytest.mark.parametrize(
    "path",
    "accelerator backends backends.cuda backends.cudnn backends.mha backends.mps cpu cpu.amp cuda.nvtx cuda.profiler "  # noqa: SIM905
    "jit mps multiprocessing onnx random testing types utils.hooks version xpu".split(),
)
def test_namespaces_offer_only_pytorchs_names(path):
    ours, theirs = (importlib.import_module(f"{root}.{path}") for root in ("jittensor", "torch"))
    names = vars(ours) if hasattr(ours, "__path__") else ours.__all__
    assert [name for name in names if not name.startswith("_") and not hasattr(theirs, name)] == []


def test_what_is_called_missing_is_missing_and_documented(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/scripts.md").read_text("utf-8")
    for path in " ".join(missing.FEATURES).split():
        parent, _, name = f"jittensor.{path}".rpartition(".")
        module = jittensor.onnx if path.startswith("onnx.") else importlib.import_module(parent)
        with pytest.raises(AttributeError, match=re.escape(name)):
            getattr(module, name)
        assert not hasattr(module, "__path__") or importlib.util.find_spec(f"{parent}.{name}") is None
        assert f"`{path}`" in manual
    with pytest.raises(AttributeError, match=r"does not have torch\.jit\.trace: "):
        jittensor.jit.trace  # noqa: B018


COMPARISONS = [
    lambda t: (t.tensor([1.0]), t.tensor([1.000001])),
    lambda t: (t.tensor([1.0]), t.tensor([1.0001])),
    lambda t: (t.tensor([float("nan")]), t.tensor([float("nan")])),
    lambda t: (t.ones(2), t.ones(1)),
    lambda t: (t.ones(1), t.tensor([1])),
    lambda t: (t.ones(()), 1.0),
    lambda t: ({"a": [t.ones(1), None]}, {"a": (t.ones(1), None)}),
    lambda t: ({"a": [t.ones(1)]}, {"a": [t.zeros(1)]}),
    lambda t: ({"a": 1}, {"b": 1}),
    lambda t: ([t.ones(1)], []),
]


@pytest.mark.parametrize("pair", COMPARISONS)
def test_assert_close_agrees_with_pytorchs(pair):
    def verdict(t):
        try:
            t.testing.assert_close(*pair(t))
        except (AssertionError, TypeError) as error:
            return type(error)

    assert verdict(jittensor) is verdict(torch)
