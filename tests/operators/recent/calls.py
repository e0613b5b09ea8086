"""Numerical checks of the operators in recent_ops.txt. Each other module here adds its own with `call` or `check`."""

import importlib
import pkgutil
from collections import defaultdict
from pathlib import Path

import torch

import jittensor
from tests.compare import assert_same, leaves, short, to_numpy

FOLDER = Path(__file__).parent
NAMES = [line for line in (FOLDER / "recent_ops.txt").read_text("utf-8").splitlines() if not line.startswith("#")]
CHECKS = defaultdict(list)


def overload_of(library, name):
    base, _, overload = name.partition(".")
    return getattr(getattr(library.ops.aten, base), overload or "default")


def carry(library, value, device="cpu"):
    """A copy, in `library`, of PyTorch's dense tensors and constants in a nest of lists and dictionaries."""
    if isinstance(value, torch.Tensor):
        order = sorted(range(value.ndim), key=lambda dim: -value.stride(dim))
        bits = value.detach().permute(order).contiguous()
        bits = bits.float() if short(value.dtype).startswith("float8") else bits
        copy = library.from_numpy(to_numpy(bits)).to(carry(library, value.dtype)).to(device, copy=True)
        return copy.permute([order.index(dim) for dim in range(value.ndim)]).detach()
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return getattr(library, short(value))
    if isinstance(value, list | tuple):
        return [carry(library, item, device) for item in value]
    if isinstance(value, dict):
        return {key: carry(library, item, device) for key, item in value.items()}
    return value


def check(*names):
    """Decorates `function(operator, device)`, which must call our overload `operator` and assert what it gives."""

    def register(function):
        for name in names:
            CHECKS[name].append(function)
        return function

    return register


def call(name, *args, keep=None, tolerance=1.0, **kwargs):
    """Compare with PyTorch the first `keep` results, and the arguments too, which the call may write to."""

    @check(name)
    def compare(operator, device):
        def run(library, function, device):
            own_args, own_kwargs = carry(library, (args, kwargs), device)
            result = function(*own_args, **own_kwargs)
            seen = leaves([result[:keep] if keep else result, own_args, list(own_kwargs.values())])
            return [each for each in seen if each is not None]

        assert_same(run(jittensor, operator, device), run(torch, overload_of(torch, name), "cpu"), tolerance)


def load_checks():
    for module in pkgutil.iter_modules([str(FOLDER)]):
        torch.manual_seed(0)
        importlib.import_module(f"tests.operators.recent.{module.name}")
    return CHECKS
