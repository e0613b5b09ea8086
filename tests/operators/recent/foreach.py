"""A call of each `_foreach_` operator, with arguments made up from its schema."""

import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import NAMES, carry, check, overload_of

SHAPES = [(3, 5), (), (70,)]


def tensors(shapes):
    return [torch.rand(shape) * 0.8 + 0.1 for shape in shapes]


def arguments_for(name, shapes=SHAPES):
    """The required ones. Between 0 and 1, they suit every function."""
    makers = {
        "List[Tensor]": lambda: tensors(shapes),
        "List[number]": lambda: [(0.75, 2, 1.25)[position % 3] for position in range(len(shapes))],
        "number": lambda: 0.75,
        "Tensor": lambda: torch.tensor(0.75),
    }
    required = [each for each in overload_of(torch, name)._schema.arguments if not each.has_default_value()]
    return [
        torch.rand(len(shapes)) if (each.name, str(each.type)) == ("scalars", "Tensor") else makers[str(each.type)]()
        for each in required
    ]


def is_packed(name):
    return name.startswith("_foreach_addc") and ".Tensor" in name


def carried(library, name, arguments, device):
    """A vector of scalars stays on the CPU."""
    moved = carry(library, arguments, device)
    return [*moved[:3], carry(library, arguments[3]), *moved[4:]] if is_packed(name) else moved


@check(*[name for name in NAMES if name.startswith("_foreach_")])
def compare(operator, device):
    name = f"{operator._schema.name}.{operator._schema.overload}".rstrip(".")
    arguments = arguments_for(name)
    ours, theirs = carried(jittensor, name, arguments, device), carry(torch, arguments)
    assert_same([operator(*ours), ours], [overload_of(torch, name)(*theirs), theirs])
