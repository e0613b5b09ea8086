"""Scaled and grouped products: what the table leaves out."""

import pytest
import torch

import jittensor
from jittensor.nn import functional as F
from tests.compare import assert_same
from tests.kernels.scaled.cases import grouped_formula, scaled_grouped_formula
from tests.operators.recent.calls import carry

Recipe = F.ScalingType
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def ends(*sizes):
    return torch.tensor(sizes).cumsum(0).int()


def test_the_enumerations_are_pytorchs():
    for name in ("ScalingType", "SwizzleType"):
        ours, theirs = (getattr(module, name).__members__.items() for module in (F, torch.nn.functional))
        assert {key: each.value for key, each in ours} == {key: each.value for key, each in theirs}


def test_one_scale_for_each_tensor(device, full):
    kinds = [
        (E4M3, E4M3, E4M3),
        (E5M2, E4M3, torch.bfloat16),
        (torch.float8_e4m3fnuz, torch.float8_e5m2fnuz, torch.half),
    ]
    for left, right, result in kinds if full else kinds[:1]:
        for rows, depth, columns in [(9, 23, 70), *[(1, 300, 33), (70, 600, 2), (0, 4, 3)] * full]:
            # Sums of small integers are exact, so even a float8 result has one right answer.
            a, b = torch.randint(-3, 4, (rows, depth)).to(left), torch.randint(-3, 4, (columns, depth)).to(right).t()
            arguments = (
                a,
                b,
                torch.tensor(0.5),
                torch.tensor([4.0]),
                torch.arange(columns) / 4,
                torch.tensor(2.0),
                result,
            )
            got = jittensor._scaled_mm(*carry(jittensor, arguments, device))
            assert_same([got.dtype, got.float()], [result, torch._scaled_mm(*arguments).float()], 0)


def test_a_sum_of_no_terms_leaves_the_bias(device):
    arguments = (
        torch.ones(2, 0).to(E4M3),
        torch.ones(0, 3).to(E4M3),
        torch.ones(2, 1),
        torch.ones(1, 3),
        torch.ones(3),
    )
    got = jittensor._scaled_mm(*carry(jittensor, arguments, device), out_dtype=jittensor.float32)
    assert got.tolist() == [[1] * 3] * 2


@pytest.mark.parametrize("names", ["1x128 1x128", "1x128 128x128", "128x128 1x128", "1x32 1x32"])
def test_recipes_of_blocks(names, device, full):
    def operand(name, lines, depth):
        tall, wide = map(int, name.split("x"))
        x, scales = torch.randn(lines, depth).to(E4M3), torch.rand(-(-lines // tall), -(-depth // wide)) + 0.5
        scales = (scales * 2).to(torch.float8_e8m0fnu) if wide == 32 else scales
        reals = x.double() * scales.double().repeat_interleave(tall, 0).repeat_interleave(wide, 1)[:lines, :depth]
        if tall > 1:
            scales = torch.nn.functional.pad(scales, (0, -scales.shape[1] % 4), value=float("nan")).t()
        return *carry(jittensor, (x, scales), device), Recipe[f"BlockWise{name}"], reals

    for rows, depth, columns in [(5, 135, 130), *[(500, 700, 70), (1, 256, 256), (3, 0, 2)] * full]:
        (a, *of_a, left), (b, *of_b, right) = map(operand, names.split(), (rows, columns), (depth, depth))
        got = F.scaled_mm(a, b.t(), *of_a, *of_b, F.SwizzleType.NO_SWIZZLE, output_dtype=jittensor.float32)
        assert_same(got, (left @ right.t()).float(), 10)


def operands_for(ranks, offs, cut, rows=9, depth=20, columns=11):
    groups = len(offs)
    shapes = {
        (2, 3): ((cut, depth), (groups, depth, columns)),
        (3, 2): ((groups, rows, depth), (depth, cut)),
        (2, 2): ((rows, cut), (cut, columns)),
        (3, 3): ((groups, rows, depth), (groups, depth, columns)),
    }
    return *map(torch.randn, shapes[ranks]), None if ranks == (3, 3) else offs


@pytest.mark.parametrize("ranks", [(2, 3), (3, 2), (2, 2), (3, 3)])
def test_scaled_groups(ranks, device, full):
    if not full and device != "cpu" and ranks[0] == ranks[1]:
        pytest.skip("needs --full")
    a, b, offs = operands_for(ranks, ends(3, 0, 8), 13)
    pairs = ((a, a.shape[-2]), (b, b.shape[-1]))
    scales = [torch.rand(3, n) if x.ndim == 3 else torch.rand(n * (3 if ranks == (2, 2) else 1)) for x, n in pairs]
    arguments = (a.to(E4M3), b.to(E4M3), *scales, offs)
    a, b, scale_a, scale_b, offs = carry(jittensor, arguments, device)
    scaling = (scale_a, Recipe.RowWise, scale_b, Recipe.RowWise)
    got = F.scaled_grouped_mm(a, b, *scaling, offs=offs, output_dtype=jittensor.float32)
    assert_same(got, scaled_grouped_formula(*arguments).float())


@pytest.mark.parametrize("ranks", [(2, 3), (3, 2), (2, 2)])
def test_groups_of_every_size(ranks, device, full):
    """Some are empty, some take dot products or stream their weights, and some span several bands."""
    offs = ends(0, 1, 2, 0, 5, 13, 470, 0, *[481, 1000, 3] * full)
    dtypes = [torch.float32, *[torch.bfloat16, torch.float16] * full]
    for dtype in dtypes:
        sizes = {"rows": 490, "depth": 530, "columns": 200} if full and device == "cpu" else {"depth": 70}
        a, b, offs = operands_for(ranks, offs, offs[-1].item() + 7, **sizes)
        a, b = a.to(dtype), b.to(dtype)
        for right in (b, b.mT.contiguous().mT):
            got = jittensor._grouped_mm(*carry(jittensor, (a, right, offs), device), out_dtype=jittensor.float32)
            assert_same(got, grouped_formula(a.double(), right.double(), offs).float(), 10)


def test_groups_do_not_read_one_another(device):
    a, b, offs = operands_for((2, 3), ends(2, 0, 3), 7)
    a[5:], a[0], b[1] = float("nan"), float("inf"), float("nan")
    assert_same(jittensor._grouped_mm(*carry(jittensor, (a, b, offs), device)), grouped_formula(a, b, offs))
    for shapes, count in [(((3, 4), (0, 4, 2)), 0), (((3, 0), (2, 0, 2)), 2), (((3, 0), (0, 2)), 2)]:
        arguments = (*map(torch.ones, shapes), torch.zeros(count, dtype=torch.int32))
        assert_same(jittensor._grouped_mm(*carry(jittensor, arguments, device)), grouped_formula(*arguments))


def test_gradients_of_halves(device, full):
    if not full:
        pytest.skip("needs --full")
    a, b, offs = operands_for((2, 3), ends(3, 0, 8), 13)
    inputs = (a.bfloat16(), b.mT.contiguous().mT.bfloat16())

    def gradients(t, a, b, offs):
        a.requires_grad_(), b.requires_grad_()
        if t is torch:
            result = grouped_formula(a.float(), b.float(), offs) + a.float() @ b[0].float()
        else:
            result = F.grouped_mm(a, b, offs=offs, out_dtype=t.float32) + t.mm(a, b[0], t.float32)
        return t.autograd.grad(result.square().sum() / 100, (a, b))

    assert_same(gradients(jittensor, *carry(jittensor, (*inputs, offs), device)), gradients(torch, *inputs, offs))


@pytest.mark.parametrize("bad", [[-1, 2], [3, 2], [2, 6], [2**31 - 1, 2]])
def test_bad_offsets_are_refused(bad, device):
    offs = jittensor.tensor(bad, dtype=jittensor.int32, device=device)
    for shapes in (((5, 9), (2, 9, 9)), ((2, 9, 9), (9, 5)), ((9, 5), (5, 9))):
        with pytest.raises(RuntimeError, match=r"_grouped_mm: offs must ascend.* at most 5, but offs\[\d\]"):
            jittensor._grouped_mm(*[jittensor.ones(shape, device=device) for shape in shapes], offs).cpu()


def scaled(x, scale, recipe, **options):
    return F.scaled_mm(x, x, scale, recipe, scale, recipe, **options)


REFUSED = [
    (lambda t, x, f, s, i: t._scaled_mm(x, f, s, s), "signed float8"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f[:2], s, s), "cannot be multiplied"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, x, s), "the scales must be single numbers"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, s.double(), s), "must be float32"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, f, f), "swizzled"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, s, s, bias=x), "the bias"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, s, s, out_dtype=t.int8), "out_dtype"),
    (lambda t, x, f, s, i: t._scaled_mm(f, f, s, s, out_dtype=t.half, out=x), "differs from that of out"),
    (lambda t, x, f, s, i: scaled(f, s, Recipe.TensorWise, swizzle_a=F.SwizzleType.SWIZZLE_32_4_4), "swizzled"),
    (lambda t, x, f, s, i: scaled(f, s, Recipe.BlockWise1x16), "float4"),
    (lambda t, x, f, s, i: scaled(f, s, Recipe.RowWise), "must have shape"),
    (lambda t, x, f, s, i: scaled(f, s, Recipe.TensorWise, contraction_dim=(0, 0)), "contraction_dim"),
    (lambda t, x, f, s, i: F.scaled_mm(f, f, s, Recipe.TensorWise, x[:1], Recipe.RowWise), "do not go together"),
    (lambda t, x, f, s, i: t._grouped_mm(x, x), "offs must be given"),
    (lambda t, x, f, s, i: t._grouped_mm(x, x, i.long()), "int32"),
    (lambda t, x, f, s, i: t._grouped_mm(x, x[None], i), "numbers of groups differ"),
    (lambda t, x, f, s, i: t._grouped_mm(x, x, i, x[0]), "a bias"),
    (lambda t, x, f, s, i: t._grouped_mm(f, f, i), "must be float32"),
    (lambda t, x, f, s, i: t._scaled_grouped_mm(f, f, x[0], x[0], i), r"of shape \[8\]"),
    (lambda t, x, f, s, i: t.mm(x, x, t.half), "out_dtype must be"),
    (lambda t, x, f, s, i: t.addmm(x.bfloat16(), x.half(), x.half(), t.float32), "same dtype"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED)
def test_refusals(call, message):
    x = jittensor.empty(4, 4, device="meta")
    with pytest.raises((RuntimeError, ValueError), match=message):
        call(jittensor, x, x.to(jittensor.float8_e4m3fn), x[0, 0], x[0, :2].int())
