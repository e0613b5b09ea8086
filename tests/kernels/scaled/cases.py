"""Where PyTorch has no CPU kernel, or none for these sizes and dtypes, its side of a case is the formula."""

import torch

from tests.operators.table import T, case

SINGLE = ("float32",)
ENDS = T(values=[0, 7, 7, 8, 21], dtype="int32")


def grouped_formula(a, b, offs):
    if offs is None:
        return a @ b
    ends = offs.tolist()
    cuts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    if a.ndim == b.ndim:
        return torch.stack([a[:, cut] @ b[cut] for cut in cuts])
    if a.ndim == 3:
        return grouped_formula(b.mT, a.mT, offs).mT
    rest = a.new_zeros(len(a) - sum(ends[-1:]), b.shape[-1])
    return torch.cat([*[a[cut] @ each for cut, each in zip(cuts, b, strict=True)], rest])


def scaled_grouped_formula(a, b, scale_a, scale_b, offs):
    a, b = a.double(), b.double()
    if a.ndim == b.ndim:
        products = grouped_formula(a, b, offs)
        return products * scale_a.reshape(len(products), -1, 1) * scale_b.reshape(len(products), 1, -1)
    return grouped_formula(a * scale_a.unsqueeze(-1), b * scale_b.unsqueeze(-2), offs)


def grouped(t, a, b, offs=None):
    return grouped_formula(a, b, offs) if t is torch else t.nn.functional.grouped_mm(a, b, offs=offs)


def float8(t, *tensors):
    return [each.to(t.float8_e4m3fn) for each in tensors]


def scaled_grouped(t, a, b, scale_a, scale_b, offs):
    if t is torch:
        return scaled_grouped_formula(*float8(t, a, b), scale_a, scale_b, offs).float()
    return t._scaled_grouped_mm(*float8(t, a, b), scale_a, scale_b, offs, out_dtype=t.float32)


def in_blocks(t, a, b, scale_a, scale_b):
    a, b = float8(t, a, b)
    if t is not torch:
        return t._scaled_mm(a, b, scale_a, scale_b, out_dtype=t.float32)
    left = a.double() * scale_a.repeat_interleave(128, 1)[:, : a.shape[1]]
    right = b.double() * scale_b.repeat_interleave(128, 0).repeat_interleave(128, 1)[: b.shape[0], : b.shape[1]]
    return (left @ right).float()


def widened(name):
    def function(t, *operands, **factors):
        dtype = t.float64 if operands[0].dtype is t.float64 else t.float32
        if t is torch:
            return getattr(t, name)(*[each.to(dtype) for each in operands], **factors)
        return getattr(t, name)(*operands, out_dtype=dtype, **factors)

    return function


WIDENED = ("float16", "float64")
case("_grouped_mm.rows", grouped, T(23, 19), T(5, 19, 70), ENDS, dtypes=("float32", "float64"), tolerance=2)
case("_grouped_mm.columns", grouped, T(5, 9, 19), T(19, 23), ENDS, dtypes=("float64",))
case("_grouped_mm.depth", grouped, T(9, 23), T(23, 70), ENDS, dtypes=("float64",))
case("_grouped_mm.batch", grouped, T(3, 9, 23), T(3, 23, 7), dtypes=("float64",))
case(
    "_scaled_mm",
    lambda t, a, b, *rest: t._scaled_mm(*float8(t, a, b), *[x.contiguous() for x in rest], out_dtype=t.float32),
    *(T(9, 23), T(23, 70), T(9, 1), T(1, 70), T(70)),
    dtypes=SINGLE,
    grad=0,
)
case("_scaled_mm.blocks", in_blocks, T(9, 530), T(530, 135), T(9, 5), T(5, 2), dtypes=SINGLE, grad=0, tolerance=10)
case("_scaled_grouped_mm", scaled_grouped, T(23, 19), T(5, 19, 70), T(23), T(5, 70), ENDS, dtypes=SINGLE, grad=0)
case("mm.dtype", widened("mm"), T(9, 23), T(23, 70), dtypes=WIDENED)
case("bmm.dtype", widened("bmm"), T(2, 9, 23), T(2, 23, 7), dtypes=WIDENED)
case("addmm.dtype", lambda t, *x: widened("addmm")(t, *x, beta=0.5, alpha=2), T(7), T(9, 23), T(23, 7), dtypes=WIDENED)
case("baddbmm.dtype", widened("baddbmm"), T(9, 1), T(2, 9, 23), T(2, 23, 7), dtypes=WIDENED)
