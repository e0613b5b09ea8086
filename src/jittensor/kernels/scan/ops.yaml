# The sums of the first 1, 2, ... elements along a dimension, accumulated on the CPU in double precision.
- func: cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.cumsum
    Meta: meta.cumulative
  tags: core

- func: cumsum_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
  variants: method

- func: cumsum.out(Tensor self, int dim, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)

# The products of the first 1, 2, ... elements along a dimension, accumulated on the CPU in double precision.
- func: cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.cumprod
    Meta: meta.cumulative

- func: cumprod_(Tensor(a!) self, int dim, *, ScalarType? dtype=None) -> Tensor(a!)
  variants: method

- func: cumprod.out(Tensor self, int dim, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)

# `cumsum`, from either end.
- func: jittensor::running_sum(Tensor self, int dim, bool reverse) -> Tensor
  dispatch:
    CPU, CUDA: planners.running_sum
    Meta: meta.running

# `cumprod`, from either end.
- func: jittensor::running_product(Tensor self, int dim, bool reverse) -> Tensor
  dispatch:
    CPU, CUDA: planners.running_product
    Meta: meta.running

# Each result is its factor times the previous result, plus its term.
- func: jittensor::recurrence(Tensor factors, Tensor terms, int dim, bool reverse) -> Tensor
  dispatch:
    CPU, CUDA: planners.recurrence
    Meta: meta.recurrence

# The greatest of the first 1, 2, ... elements along a dimension, and the last index of each. NaN wins.
- func: cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: planners.cummax
    Meta: meta.running_extreme

- func: cummax.out(Tensor self, int dim, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The least of the first 1, 2, ... elements along a dimension, and the last index of each. NaN wins.
- func: cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)
  variants: function, method
  dispatch:
    CPU, CUDA: planners.cummin
    Meta: meta.running_extreme

- func: cummin.out(Tensor self, int dim, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)

# The logarithms of the running sums of exponentials along a dimension, computed without overflow.
- func: logcumsumexp(Tensor self, int dim) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA: planners.logcumsumexp
    Meta: meta.logcumsumexp

- func: logcumsumexp.out(Tensor self, int dim, *, Tensor(a!) out) -> Tensor(a!)

# Another name for `logcumsumexp`.
- func: _logcumsumexp(Tensor self, int dim) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.logcumsumexp

- func: _logcumsumexp.out(Tensor self, int dim, *, Tensor(a!) out) -> Tensor(a!)
