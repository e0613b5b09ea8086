import torch

import jittensor
from tests.compare import assert_same
from tests.operators.recent.calls import call, carry, check

a, b = torch.randint(-128, 128, (5, 40), dtype=torch.int8), torch.randint(-128, 128, (40, 24), dtype=torch.int8)
scales, bias, x = torch.rand(24) / 100, torch.randn(24), torch.randn(3, 40)
call("_int_mm", a, b)
call("_int_mm.out", a, b, out=torch.zeros(5, 24, dtype=torch.int32))
call("_weight_int8pack_mm", torch.randn(3, 48), torch.randint(-128, 128, (24, 48), dtype=torch.int8), scales)

codes = torch.randint(16, (16, 64), dtype=torch.int32)
two_to_a_byte = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8)
pruned = torch.randn(24, 40) * (torch.rand(24, 10, 4).argsort(2) < 2).flatten(1)


@check("_convert_weight_to_int4pack")
def packs_in_the_documented_order(operator, device):
    words = (codes.long().view(16, 8, 8) << 4 * torch.arange(8)).sum(2).int()
    assert_same(operator(carry(jittensor, two_to_a_byte, device), 2), words.t().reshape(2, 2, 32, 1))


@check("_weight_int4pack_mm")
def equals_the_product_for_the_cpu(operator, device):
    input, groups = torch.randn(3, 64), torch.randn(2, 16, 2) / 10
    want = torch._weight_int4pack_mm_for_cpu(input, torch._convert_weight_to_int4pack_for_cpu(codes, 2), 32, groups)
    input, weight, groups = carry(jittensor, [input, two_to_a_byte, groups], device)
    assert_same(operator(input, jittensor._convert_weight_to_int4pack(weight, 4), 32, groups), want)


@check("_mixed_dtypes_linear")
def scales_adds_and_activates(operator, device):
    got = operator(*carry(jittensor, [x, b, scales], device), bias=carry(jittensor, bias, device), activation="silu")
    assert_same(got, torch.nn.functional.silu(x @ b.float() * scales + bias))


def operands(device):
    return *carry(jittensor, [x, bias], device), *jittensor._to_sparse_semi_structured(carry(jittensor, pruned, device))


@check("_sparse_semi_structured_mm")
def multiplies(operator, device):
    input, _, *weight = operands(device)
    assert_same(operator(*weight, input.t()), pruned @ x.t())


@check("_sparse_semi_structured_addmm")
def adds_to_each_row(operator, device):
    input, addend, *weight = operands(device)
    assert_same(operator(addend, *weight, input.t(), alpha=2, beta=-0.5), 2 * pruned @ x.t() - 0.5 * bias[:, None])


@check("_sparse_semi_structured_linear")
def adds_and_activates(operator, device):
    input, addend, *weight = operands(device)
    assert_same(operator(input, *weight, bias=addend, activation="relu"), (x @ pruned.t() + bias).relu())
