import torch

import jittensor
from tests.compare import assert_same
from tests.kernels.scaled.cases import scaled_grouped_formula
from tests.operators.recent.calls import call, carry, check

A, B = torch.randn(9, 32).to(torch.float8_e4m3fn), torch.randn(32, 48).to(torch.float8_e4m3fn)
ROWS, COLUMNS, BIAS = torch.rand(9, 1), torch.rand(1, 48), torch.randn(48)
ENDS = torch.tensor([3, 3, 9], dtype=torch.int32)

call("_grouped_mm", torch.randn(9, 16), torch.randn(3, 16, 8), ENDS)


@check("_scaled_mm", "_scaled_mm.out", "_scaled_mm_v2", "_scaled_mm_v2.out")
def scaled(operator, device):
    name, is_out = operator._schema.name, operator._schema.is_out
    scaling = ([ROWS], [1], [], [COLUMNS], [1], [], BIAS) if name.endswith("v2") else (ROWS, COLUMNS, BIAS, None)
    out = {"out": jittensor.empty(0, device=device)} if is_out else {}
    got = operator(*carry(jittensor, (A, B, *scaling, None if is_out else torch.float32), device), **out)
    assert got is out.get("out", got)
    assert_same(got, torch._scaled_mm(A, B, ROWS, COLUMNS, BIAS, out_dtype=torch.float32))


@check("_scaled_grouped_mm")
def scaled_grouped(operator, device):
    arguments = (A, torch.randn(3, 32, 8).to(A.dtype), torch.rand(9), torch.rand(3, 8), ENDS)
    got = operator(*carry(jittensor, arguments, device), out_dtype=jittensor.float32)
    assert_same(got, scaled_grouped_formula(*arguments).float())


@check("mm.dtype", "mm.dtype_out", "bmm.dtype_out", "addmm.dtype", "addmm.dtype_out", "baddbmm.dtype_out")
def widened(operator, device):
    """The tolerance is that of float32, which a sum that passed through float16 would miss."""
    name = operator._schema.name
    batch, is_added = (2,) * name.startswith("b"), "add" in name
    operands = [torch.randn(7)] * is_added + [torch.randn(*batch, 9, 40).half(), torch.randn(*batch, 40, 7).half()]
    factors = {"beta": 0.3, "alpha": 1.7} if is_added else {}
    out = {"out": jittensor.empty(0, device=device)} if operator._schema.is_out else {}
    got = operator(*carry(jittensor, operands, device), jittensor.float32, **factors, **out)
    assert got is out.get("out", got)
    assert_same(got, getattr(torch, name)(*[each.float() for each in operands], **factors))
