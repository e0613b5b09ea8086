import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import carry, check


@check("_embedding_bag_backward")
def bags(operator, device):
    indices, offsets = torch.tensor([1, 4, 1, 2, 0, 4]), torch.tensor([0, 3, 3])
    weight, grad = torch.randn(5, 3), torch.randn(3, 3)
    for mode, sparse, factors, padding in [
        (0, False, None, -1),
        (0, True, torch.randn(6), 4),
        (1, True, None, 4),
        (1, False, None, -1),
        (2, False, None, -1),
    ]:
        results = torch.ops.aten._embedding_bag(weight, indices, offsets, False, mode, sparse, factors, False, padding)
        arguments = (grad, indices, offsets, *results[1:], 5, False, mode, sparse, factors, padding)
        got, want = operator(*carry(jittensor, arguments, device)), torch.ops.aten._embedding_bag_backward(*arguments)
        assert got.is_sparse == sparse
        assert_same(got.to_dense(), want.to_dense())
