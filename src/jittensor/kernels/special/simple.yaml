# The logarithm of the odds, log(x / (1 - x)). With `eps`, x is first clamped to [eps, 1 - eps].
- func: logit(Tensor self, float? eps=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.logit
  autogen: logit.out
  tags: pointwise

- func: logit_(Tensor(a!) self, float? eps=None) -> Tensor(a!)
  variants: function, method

# The gradient of `logit`.
- func: logit_backward(Tensor grad_output, Tensor self, float? eps=None) -> Tensor
  python_module: nn
  dispatch:
    CPU, CUDA, Meta: planners.logit_backward
  autogen: logit_backward.grad_input
  tags: pointwise

# The normalised sinc function, sin(pi x) / (pi x).
- func: sinc(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: planners.sinc
  autogen: sinc.out
  tags: pointwise

- func: sinc_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The derivative of `sinc`.
- func: jittensor::sinc_slope(Tensor self) -> Tensor
  dispatch:
    CPU, CUDA, Meta: planners.sinc_slope
  tags: pointwise

# The entropy term -x log(x), which is 0 at zero and -inf below.
- func: special_entr(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.entr
  autogen: special_entr.out
  tags: pointwise

# self * log1p(other), but 0 where `self` is 0 and `other` is not NaN.
- func: special_xlog1py(Tensor self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.xlog1py
  autogen: special_xlog1py.out
  tags: pointwise

- func: special_xlog1py.self_scalar(Scalar self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.xlog1py
  autogen: special_xlog1py.self_scalar_out
  tags: pointwise

- func: special_xlog1py.other_scalar(Tensor self, Scalar other) -> Tensor
  python_module: special
  dispatch:
    CPU, CUDA, Meta: planners.xlog1py
  autogen: special_xlog1py.other_scalar_out
  tags: pointwise

# Another name for `logit`.
- func: special_logit(Tensor self, float? eps=None) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.logit
  autogen: special_logit.out

# Another name for `sinc`.
- func: special_sinc(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.sinc
  autogen: special_sinc.out

# Another name for `sigmoid`.
- func: special_expit(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.sigmoid
  autogen: special_expit.out

# Another name for `exp2`.
- func: special_exp2(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.exp2
  autogen: special_exp2.out

# Another name for `expm1`.
- func: special_expm1(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.expm1
  autogen: special_expm1.out

# Another name for `log1p`.
- func: special_log1p(Tensor self) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.log1p
  autogen: special_log1p.out

# Another name for `round`.
- func: special_round(Tensor self, *, int decimals=0) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.round.decimals
  autogen: special_round.out

# Another name for `logsumexp`.
- func: special_logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.logsumexp
  autogen: special_logsumexp.out

# Another name for `softmax`.
- func: special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.softmax.int

# Another name for `log_softmax`.
- func: special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.log_softmax.int

# Another name for `xlogy`.
- func: special_xlogy(Tensor self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.xlogy.Tensor
  autogen: special_xlogy.out

- func: special_xlogy.self_scalar(Scalar self, Tensor other) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.xlogy.Scalar_Self
  autogen: special_xlogy.self_scalar_out

- func: special_xlogy.other_scalar(Tensor self, Scalar other) -> Tensor
  python_module: special
  dispatch:
    CompositeImplicitAutograd: aten.xlogy.Scalar_Other
  autogen: special_xlogy.other_scalar_out
