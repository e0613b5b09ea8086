"""A public name must keep working for ever, so each is one of PyTorch's or a documented extra."""

import functools
import importlib

import pytest
import torch

import jittensor
from tools.public_interface import members_of, namespaces

EXTRAS = {
    "Tensor.to_numpy",
    "compiler.explain",
    "display.tape",
    "library.kernel",
    "library.language",
    "library.pointwise",
    "quantization.quantize_linear_layers",
    "serialization.load_safetensors",
    "serialization.save_safetensors",
    "sparse.from_scipy",
    "sparse.to_scipy",
}


def pytorchs(path):
    """Its namespace of this path, which may be an object in place of a module, or None."""
    try:
        return importlib.import_module(f"torch.{path}".rstrip("."))
    except ModuleNotFoundError:
        return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), torch)


@pytest.mark.filterwarnings("ignore")  # some of PyTorch's names are deprecated
def test_every_public_name_is_pytorchs_or_an_extra():
    own = set()
    for path, module in namespaces().items():
        theirs, names = pytorchs(path), members_of(module)
        if path in EXTRAS or (theirs is None and not names):
            own.add(path)
        else:
            own |= {f"{path}.{name}".lstrip(".") for name in names if not hasattr(theirs, name)}
    jagged = type(torch.nested.nested_tensor([[1]], layout=torch.jagged))  # a subclass, with offsets() and lengths()
    own |= {f"Tensor.{name}" for name in dir(jittensor.Tensor) if not (name.startswith("_") or hasattr(jagged, name))}
    assert own == EXTRAS


def test_the_manual_lists_the_extras(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/compatibility.md").read_text("utf-8")
    assert [name for name in sorted(EXTRAS) if f"`{name}`" not in manual] == []
