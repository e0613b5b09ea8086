# The middle element, or the lower of two; NaN if there is one. Ties share the gradient.
- func: median(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: selection.whole_median
    Meta: meta.whole_median
  autogen: median.out

# The middle elements along a dimension, and their indices, as a stable sort has them; or the first NaN.
- func: median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: selection.median
    Meta: meta.median

- func: median.dim_values(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The middle of the elements that are not NaN, or the lower of two. Ties share the gradient.
- func: nanmedian(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: selection.whole_nanmedian
    Meta: meta.whole_median
  autogen: nanmedian.out

# The middle elements along a dimension of those that are not NaN, and their indices.
- func: nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: selection.nanmedian
    Meta: meta.median

- func: nanmedian.dim_values(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The `k`-th least elements along a dimension, counted from 1, and their indices, as a stable sort has them.
- func: kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: selection.kthvalue
    Meta: meta.kthvalue

- func: kthvalue.values(Tensor self, SymInt k, int dim=-1, bool keepdim=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The most frequent elements along a dimension, and the last index of each. Of equally frequent ones, the least.
- func: mode(Tensor self, int dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: selection.mode
    Meta: meta.mode

- func: mode.values(Tensor self, int dim=-1, bool keepdim=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The values below which the fractions `q` of the elements lie, along a dimension or in all; NaN if there is one.
# Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
- func: quantile(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation='linear') -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: quantiles.quantile

- func: quantile.out(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation='linear', Tensor(a!) out) -> Tensor(a!)

# The same, for one fraction.
- func: quantile.scalar(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation='linear') -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: quantiles.quantile_at_number

- func: quantile.scalar_out(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation='linear', Tensor(a!) out) -> Tensor(a!)

# The quantiles, as `quantile` gives them, of the elements that are not NaN.
- func: nanquantile(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation='linear') -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: quantiles.nanquantile

- func: nanquantile.out(Tensor self, Tensor q, int? dim=None, bool keepdim=False, *, str interpolation='linear', Tensor(a!) out) -> Tensor(a!)

# The same, for one fraction.
- func: nanquantile.scalar(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation='linear') -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: quantiles.nanquantile_at_number

- func: nanquantile.scalar_out(Tensor self, float q, int? dim=None, bool keepdim=False, *, str interpolation='linear', Tensor(a!) out) -> Tensor(a!)

# `self.argsort().gather(-1, ranks)`, without the sort where that is faster.
- func: jittensor::positions_of_ranks(Tensor self, Tensor ranks) -> Tensor
  dispatch:
    CPU, CUDA: selection.positions_of_ranks
    Meta: meta.positions_of_ranks

# A copy of `q`, whose elements must be from 0 to 1.
- func: jittensor::checked_fractions(Tensor q) -> Tensor
  dispatch:
    CPU, CUDA: selection.checked_fractions
    Meta: meta.checked_fractions
