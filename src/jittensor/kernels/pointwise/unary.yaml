# The negative of each element.
- func: neg(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.neg
  autogen: neg.out
  tags: [core, pointwise]

- func: neg_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The absolute value of each element.
- func: abs(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.absolute
  autogen: abs.out
  tags: [core, pointwise]

- func: abs_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method
  dispatch:
    CPU, CUDA: unary.absolute_
    Meta: unary.check_absolute_
  tags: pointwise

# -1, 0 or 1, by the sign of each element; 0 for NaN.
- func: sign(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.sign
  autogen: sign_, sign.out
  tags: [core, pointwise]

# Like `sign`, but a complex element gives the number of size 1 in its direction.
- func: sgn(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.sgn
  autogen: sgn_, sgn.out
  tags: pointwise

# The argument of each element as a complex number, in radians.
- func: angle(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.angle
  autogen: angle.out
  tags: pointwise

# The complex conjugate, in new memory. A real tensor is returned itself.
- func: conj_physical(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.conj
  autogen: conj_physical.out
  tags: pointwise

- func: conj_physical_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The complex conjugate, always in new memory.
- func: _conj_physical(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.conj_physical
  autogen: _conj_physical.out
  tags: pointwise

# This tensor, which must not be bool.
- func: positive(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.positive

# 1 over each element.
- func: reciprocal(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.reciprocal
  autogen: reciprocal.out
  tags: [core, pointwise]

- func: reciprocal_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each element times itself.
- func: square(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.square
  autogen: square.out
  tags: pointwise

- func: square_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The square root of each element.
- func: sqrt(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.sqrt
  autogen: sqrt.out
  tags: [core, pointwise]

- func: sqrt_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# 1 over the square root of each element.
- func: rsqrt(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.rsqrt
  autogen: rsqrt.out
  tags: [core, pointwise]

- func: rsqrt_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# e to the power of each element.
- func: exp(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.exp
  autogen: exp.out
  tags: [core, pointwise]

- func: exp_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# 2 to the power of each element.
- func: exp2(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.exp2
  autogen: exp2.out
  tags: pointwise

- func: exp2_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# exp(x) - 1, accurate near zero.
- func: expm1(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.expm1
  autogen: expm1.out
  tags: [core, pointwise]

- func: expm1_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The natural logarithm of each element.
- func: log(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.log
  autogen: log.out
  tags: [core, pointwise]

- func: log_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The logarithm of each element to base 2.
- func: log2(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.log2
  autogen: log2.out
  tags: [core, pointwise]

- func: log2_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The logarithm of each element to base 10.
- func: log10(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.log10
  autogen: log10.out
  tags: [core, pointwise]

- func: log10_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# log(1 + x), accurate near zero.
- func: log1p(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.log1p
  autogen: log1p.out
  tags: [core, pointwise]

- func: log1p_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The sine of each element, in radians.
- func: sin(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.sin
  autogen: sin.out
  tags: [core, pointwise]

- func: sin_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The cosine of each element, in radians.
- func: cos(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.cos
  autogen: cos.out
  tags: [core, pointwise]

- func: cos_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The hyperbolic tangent of each element.
- func: tanh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.tanh
  autogen: tanh.out
  tags: [core, pointwise]

- func: tanh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The logistic function, 1 / (1 + exp(-x)).
- func: sigmoid(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.sigmoid
  autogen: sigmoid.out
  tags: [core, pointwise]

- func: sigmoid_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The error function of each element.
- func: erf(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.erf
  autogen: erf.out
  tags: [core, pointwise]

- func: erf_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each element rounded down.
- func: floor(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.floor
  autogen: floor.out
  tags: [core, pointwise]

- func: floor_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each element rounded up.
- func: ceil(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.ceil
  autogen: ceil.out
  tags: [core, pointwise]

- func: ceil_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each element rounded towards zero.
- func: trunc(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.trunc
  autogen: trunc.out
  tags: [core, pointwise]

- func: trunc_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each element rounded to the nearest whole number or decimal place; ties go to the even one.
- func: round(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.round
  autogen: round.out
  tags: [core, pointwise]

- func: round_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

- func: round.decimals(Tensor self, *, int decimals) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.round_decimals
  autogen: round.decimals_out
  tags: pointwise

- func: round_.decimals(Tensor(a!) self, *, int decimals) -> Tensor(a!)
  variants: function, method

# Replaces NaN and the infinities, by default with zero and the extreme finite numbers.
- func: nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: unary.nan_to_num
  autogen: nan_to_num.out
  tags: pointwise

- func: nan_to_num_(Tensor(a!) self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor(a!)
  variants: function, method
