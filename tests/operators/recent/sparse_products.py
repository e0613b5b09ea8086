import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import carry, check


@check("_spsolve")
def spsolve(operator, device):
    """PyTorch has no sparse solver for the CPU."""
    matrix, vector = torch.randn(7, 7).tril(1).triu(-2) + 5 * torch.eye(7), torch.randn(7)
    solution = operator(carry(jittensor, matrix, device).to_sparse_csr(), carry(jittensor, vector, device))
    assert_same(solution, torch.linalg.solve(matrix, vector))
