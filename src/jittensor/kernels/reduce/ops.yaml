# The sum of all elements. Integers and bools are summed as int64.
- func: sum(Tensor self, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.whole_sum
    Meta: meta.whole_total
  autogen: sum.out
  tags: reduction

# The sums over some dimensions.
- func: sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.sum
    Meta: meta.total
  tags: [core, reduction]

- func: sum.IntList_out(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The sums over some dimensions, with NaN taken as zero.
- func: nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.nansum
    Meta: meta.total
  tags: reduction

- func: nansum.out(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The mean of all elements.
- func: mean(Tensor self, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.whole_mean
    Meta: meta.whole_mean
  tags: [core, reduction]

- func: mean.dtype_out(Tensor self, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The means over some dimensions.
- func: mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.mean
    Meta: meta.mean
  tags: [core, reduction]

- func: mean.out(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The product of all elements.
- func: prod(Tensor self, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.whole_prod
    Meta: meta.whole_total
  autogen: prod.out
  tags: [core, reduction]

# The products along a dimension.
- func: prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.prod
    Meta: meta.total
  tags: [core, reduction]

- func: prod.int_out(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The greatest elements over some dimensions, or NaN if there is one. Ties share the gradient.
- func: amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.amax
    Meta: meta.extreme
  tags: [core, reduction]

- func: amax.out(Tensor self, int[1] dim=[], bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The greatest element, or NaN if there is one.
- func: max(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: planners.amax
    Meta: meta.whole_extreme
  tags: [reduction]

- func: max.unary_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  tags: [reduction]

# The greatest elements along a dimension, and the first index of each.
- func: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: planners.located_max
    Meta: meta.located_extreme
  tags: [core, reduction]

- func: max.dim_max(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) max, Tensor(b!) max_values) -> (Tensor(a!) values, Tensor(b!) indices)
  tags: reduction

# The first index of the greatest element along a dimension, or in the flattened tensor. NaN wins.
- func: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.argmax
    Meta: meta.position
  tags: [core, reduction]

- func: argmax.out(Tensor self, int? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The least elements over some dimensions, or NaN if there is one. Ties share the gradient.
- func: amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.amin
    Meta: meta.extreme
  tags: [core, reduction]

- func: amin.out(Tensor self, int[1] dim=[], bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The least element, or NaN if there is one.
- func: min(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: planners.amin
    Meta: meta.whole_extreme
  tags: [reduction]

- func: min.unary_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  tags: [reduction]

# The least elements along a dimension, and the first index of each.
- func: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: planners.located_min
    Meta: meta.located_extreme
  tags: [core, reduction]

- func: min.dim_min(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) min, Tensor(b!) min_indices) -> (Tensor(a!) values, Tensor(b!) indices)
  tags: reduction

# The first index of the least element along a dimension, or in the flattened tensor. NaN wins.
- func: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.argmin
    Meta: meta.position
  tags: [core, reduction]

- func: argmin.out(Tensor self, int? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The least and the greatest elements, in one pass.
- func: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
  variants: function, method
  dispatch:
    CPU, CUDA: planners.aminmax
    Meta: meta.aminmax
  tags: reduction

- func: aminmax.out(Tensor self, *, int? dim=None, bool keepdim=False, Tensor(a!) min, Tensor(b!) max) -> (Tensor(a!) min, Tensor(b!) max)
  tags: reduction

# Whether any element is nonzero.
- func: any(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: planners.any
    Meta: meta.truth
  tags: [core, reduction]

- func: any.all_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# Whether any element along a dimension is nonzero.
- func: any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.any
    Meta: meta.truth
  tags: [core, reduction]

- func: any.out(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# Whether any element over some dimensions is nonzero. An empty list reduces none.
- func: any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.any
    Meta: meta.truth
  tags: [core, reduction]

- func: any.dims_out(Tensor self, int[]? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# Whether every element is nonzero.
- func: all(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: planners.all
    Meta: meta.truth
  tags: reduction

- func: all.all_out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# Whether every element along a dimension is nonzero.
- func: all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.all
    Meta: meta.truth
  tags: reduction

- func: all.out(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# Whether every element over some dimensions is nonzero. An empty list reduces none.
- func: all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.all
    Meta: meta.truth
  tags: reduction

- func: all.dims_out(Tensor self, int[]? dim=None, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# How many elements over some dimensions are nonzero.
- func: count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.count_nonzero
    Meta: meta.count_nonzero
  autogen: count_nonzero.dim_IntList_out
  tags: reduction

# How many elements are nonzero, along a dimension or in all.
- func: count_nonzero(Tensor self, int? dim=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.count_nonzero
  autogen: count_nonzero.out
  tags: reduction

# The variance of all elements.
- func: var(Tensor self, bool unbiased=True) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.var
  tags: reduction

# The variance over some dimensions.
- func: var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.var_dim
  tags: [core, reduction]

- func: var.out(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The variance over some dimensions. The divisor is the count less `correction`, which is 1 by default.
- func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.variance
    Meta: meta.spread
  tags: [core, reduction]

- func: var.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The variance and the mean of all elements.
- func: var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.var_mean
  tags: reduction

# The variance and the mean over some dimensions.
- func: var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.var_mean_dim
  tags: reduction

# The variance, as `var` gives it, and the mean.
- func: var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CPU, CUDA: planners.variance
    Meta: meta.spread_and_mean
  autogen: var_mean.correction_out
  tags: reduction

# The standard deviation of all elements.
- func: std(Tensor self, bool unbiased=True) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.std
  tags: reduction

# The standard deviation over some dimensions.
- func: std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.std_dim
  tags: reduction

- func: std.out(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The standard deviation over some dimensions. The divisor is the count less `correction`, which is 1 by default.
- func: std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.deviation
    Meta: meta.spread
  tags: reduction

- func: std.correction_out(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The standard deviation and the mean of all elements.
- func: std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.std_mean
  tags: reduction

# The standard deviation and the mean over some dimensions.
- func: std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeImplicitAutograd: composite.std_mean_dim
  tags: reduction

# The standard deviation, as `std` gives it, and the mean.
- func: std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CPU, CUDA: planners.deviation
    Meta: meta.spread_and_mean
  autogen: std_mean.correction_out
  tags: reduction

# The logarithm of the sum of exponentials over some dimensions, computed without overflow.
- func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.logsumexp
    Meta: meta.logsumexp
  tags: reduction

- func: logsumexp.out(Tensor self, int[1] dim, bool keepdim=False, *, Tensor(a!) out) -> Tensor(a!)
  tags: reduction

# The norm of order `ord` of the vectors that some dimensions make.
- func: linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  variants: function
  dispatch:
    CPU, CUDA: planners.vector_norm
    Meta: meta.vector_norm
  tags: reduction

- func: linalg_vector_norm.out(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)
  python_module: linalg
  tags: reduction

# The sum of the elements' sizes to the power `ord`: a vector norm before its root is taken.
- func: linalg__powsum(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  python_module: linalg
  dispatch:
    CompositeImplicitAutograd: composite.powsum

# Whether two tensors have the same shape and elements.
- func: equal(Tensor self, Tensor other) -> bool
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: composite.equal
  tags: data_dependent_output

# Whether every |self - other| is at most atol + rtol |other|.
- func: allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> bool
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.allclose
  tags: data_dependent_output

# The means over some dimensions of the elements that are not NaN.
- func: nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.nanmean
    Meta: meta.nanmean

- func: nanmean.out(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)

# The exclusive or of the elements over some dimensions, each taken as the bits of a float64 or an int64.
- func: hash_tensor(Tensor self, int[1] dim=[], *, bool keepdim=False, int mode=0) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.hash_tensor
    Meta: meta.hash_tensor

- func: hash_tensor.out(Tensor self, int[1] dim=[], *, bool keepdim=False, int mode=0, Tensor(a!) out) -> Tensor(a!)
