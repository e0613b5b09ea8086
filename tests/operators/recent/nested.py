from functools import partial

import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import call, carry, check

VALUES, OFFSETS, LENGTHS = torch.randn(7, 3), torch.tensor([0, 3, 3, 7]), torch.tensor([2, 0, 4])

call("_jagged_to_padded_dense_forward", VALUES, [OFFSETS], [3], -1.0)
call("_padded_dense_to_jagged_forward", torch.randn(3, 4, 3), [OFFSETS.int()])
call("_nested_compute_contiguous_strides_offsets", torch.tensor([[2, 0, 3], [4, 3, 2], [1, 5, 1]]))


@check("_jagged_to_padded_dense_forward")
def two_levels(operator, device):
    """PyTorch's CPU kernels take only one."""
    values, *offsets = carry(jittensor, [VALUES, torch.tensor([0, 1, 3]), OFFSETS], device)
    want = torch.zeros(2, 2, 4, 3)
    want[0, 0, :3], want[1, 1] = VALUES[:3], VALUES[3:]
    padded = operator(values, offsets, [2, 4])
    assert_same([padded, jittensor.ops.aten._padded_dense_to_jagged_forward(padded, offsets)], [want, VALUES])


def jagged(library, device):
    values, offsets, lengths = carry(library, [VALUES.T, OFFSETS, LENGTHS], device)
    return library.nested.nested_tensor_from_jagged(values, offsets, lengths, 2, min_seqlen=0, max_seqlen=4)


def same_part(name, theirs):
    @check(name)
    def compare(operator, device):
        assert_same(operator(jagged(jittensor, device)), getattr(torch, theirs)(jagged(torch, "cpu")))


for part in ("values", "offsets", "lengths", "ragged_idx", "min_seqlen", "max_seqlen"):
    same_part(f"_nested_get_{part}", f"_nested_get_{part}")
same_part("_nested_get_values_copy", "_nested_get_values")


def from_jagged(operator, device, is_view):
    values, offsets, lengths = carry(jittensor, [VALUES, OFFSETS, LENGTHS], device)
    dummy = jittensor.ops.aten._nested_get_jagged_dummy(values)
    x = operator(values, offsets, dummy, lengths, 1, None, jittensor.empty(4, 0))
    assert_same(x.unbind(), [VALUES[:2], VALUES[:0], VALUES[3:]])
    assert (x.values().data_ptr() == values.data_ptr()) == is_view
    padded = x.to_padded_tensor(0.0)
    assert_same(jittensor._nested_from_padded_tensor(padded, x.contiguous().offsets(), dummy)[2], VALUES[3:])


check("_nested_view_from_jagged")(partial(from_jagged, is_view=True))
check("_nested_view_from_jagged_copy")(partial(from_jagged, is_view=False))
