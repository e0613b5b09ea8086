"""Orders of arguments that PyTorch has deprecated and still takes, as in `weight.add_(-lr, gradient)`."""

from __future__ import annotations

from jittensor.schema.signature import functional_name

_PRODUCTS = {
    "addmm": "mat1 mat2", "sspaddmm": "mat1 mat2", "addbmm": "batch1 batch2", "baddbmm": "batch1 batch2",
    "addmv": "mat vec", "addr": "vec1 vec2",
}  # fmt: skip
# Each ends with a tensor, in a place where the declared order has none.
_ORDERS = {
    **dict.fromkeys(("add", "sub"), ("self alpha other",)),
    **dict.fromkeys(("addcmul", "addcdiv"), ("self value tensor1 tensor2",)),
    **{name: (f"beta self {pair}", f"beta self alpha {pair}") for name, pair in _PRODUCTS.items()},
}


def older_names(operator: str, count: int, is_method: bool) -> list[str] | None:
    """What that many positional arguments are, if the last is a tensor."""
    for order in map(str.split, _ORDERS.get(functional_name(operator), ())):
        if len(order) == count:
            return sorted(order, key=lambda name: name != "self") if is_method else order
    return None
