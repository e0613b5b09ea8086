# The complementary error function, 1 - erf(x).
- func: erfc(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.erfc
  autogen: erfc.out
  tags: pointwise

- func: erfc_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The inverse of the error function.
- func: erfinv(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.erfinv
  autogen: erfinv_, erfinv.out
  tags: pointwise

# The scaled complementary error function, exp(x^2) erfc(x).
- func: special_erfcx(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.erfcx
  autogen: special_erfcx.out
  tags: pointwise

# The distribution function of the standard normal distribution.
- func: special_ndtr(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.ndtr
  autogen: special_ndtr.out
  tags: pointwise

# The quantile function of the standard normal distribution.
- func: special_ndtri(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.ndtri
  autogen: special_ndtri.out
  tags: pointwise

# The logarithm of the distribution function of the standard normal distribution.
- func: special_log_ndtr(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.log_ndtr
  autogen: special_log_ndtr.out
  tags: pointwise

# The derivative of `log_ndtr`.
- func: jittensor::log_ndtr_slope(Tensor self) -> Tensor
  dispatch:
    CPU, CUDA, Meta: planners.log_ndtr_slope
  tags: pointwise

# Another name for `erf`.
- func: special_erf(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.erf
  autogen: special_erf.out

# Another name for `erfc`.
- func: special_erfc(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.erfc
  autogen: special_erfc.out

# Another name for `erfinv`.
- func: special_erfinv(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.erfinv
  autogen: special_erfinv.out
