# The elements in order along a dimension, and the index of each. NaN is the greatest, and ties keep their order.
- func: sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.sort
  tags: core

- func: sort.values(Tensor self, int dim=-1, bool descending=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The same: the sort is stable whatever `stable` says.
- func: sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)
  variants: method, function
  dispatch:
    CPU: cpu.sort
    CUDA: cuda.sort
    Meta: meta.sort

- func: sort.values_stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The indices that sort a dimension.
- func: argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.argsort

# The same: the sort is stable whatever `stable` says.
- func: argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.stable_argsort

- func: argsort.stable_out(Tensor self, *, bool stable, int dim=-1, bool descending=False, Tensor(a!) out) -> Tensor(a!)
  variants: function

# The elements in order along the first dimension.
- func: msort(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.msort

- func: msort.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)

# The `k` greatest or least elements along a dimension, in order, and their indices. Of ties, the first are taken.
- func: topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)
  variants: method, function
  dispatch:
    CPU: cpu.topk
    CUDA: cuda.topk
    Meta: meta.topk
  tags: core

- func: topk.values(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)
