"""A public name must keep working for ever, so each is one of PyTorch's or a documented extra."""

import importlib
import types

import pytest
import torch

import jittensor

NAMESPACES = [
    "", "autograd", "cuda", "fft", "linalg", "masked", "nn", "nn.attention", "nn.attention.bias", "nn.attention.varlen",
    "nn.functional", "nn.init", "nn.utils", "nn.parallel", "nn.parameter", "nn.utils.parametrize",
    "nn.grad", "nn.utils.parametrizations",
    "nn.utils.prune", "nn.utils.stateless", "nn.utils.rnn", "optim", "nested", "quantization", "signal.windows",
    "serialization",
    "sparse", "special", "utils.dlpack",
    "autograd.graph", "utils.checkpoint", "utils.data",
    "optim.lr_scheduler", "optim.swa_utils",
]  # fmt: skip
EXTRAS = {
    "serialization": ["load_safetensors", "save_safetensors"],
    "quantization": ["quantize_linear_layers"],
    "sparse": ["from_scipy", "to_scipy"],
}


def public_names(namespace):
    """What `dir` shows, and what `dir` may hide but an attribute look-up finds."""
    return {name for name in (*dir(namespace), *vars(namespace)) if not name.startswith("_")}


def is_submodule(module, name):
    value = getattr(module, name)
    return isinstance(value, types.ModuleType) and value.__name__ == f"{module.__name__}.{name}"


@pytest.mark.parametrize("path", NAMESPACES)
def test_modules_offer_only_pytorchs_names(path, pytestconfig):
    ours, theirs = (importlib.import_module(f"{root}.{path}".rstrip(".")) for root in ("jittensor", "torch"))
    # Unlike a package, a plain module also holds the names that it imports.
    names = public_names(ours) if hasattr(ours, "__path__") else set(ours.__all__)
    assert names
    own = sorted(name for name in names if not is_submodule(ours, name) and not hasattr(theirs, name))
    assert own == EXTRAS.get(path, [])
    manual = (pytestconfig.rootpath / "docs/compatibility.md").read_text("utf-8")
    assert all(f"`{path}.{name}`" in manual for name in own)


def test_tensors_offer_only_pytorchs_names():
    jagged = type(torch.nested.nested_tensor([[1]], layout=torch.jagged))  # a subclass, with offsets() and lengths()
    assert sorted(name for name in public_names(jittensor.Tensor) if not hasattr(jagged, name)) == []
