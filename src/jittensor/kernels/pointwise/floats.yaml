# The size of `self` with the sign of `other`.
- func: copysign.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.copysign
  autogen: copysign.out, copysign_.Tensor
  tags: pointwise

- func: copysign.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.copysign
  autogen: copysign_.Scalar, copysign.Scalar_out
  tags: pointwise

# Whether each element has its sign bit set, as -0.0 does.
- func: signbit(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.signbit
  autogen: signbit.out
  tags: pointwise

# Each element less its whole part; the sign stays.
- func: frac(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.frac
  autogen: frac.out
  tags: pointwise

- func: frac_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# A mantissa of a size in [0.5, 1) and a whole exponent, such that each element is mantissa * 2^exponent.
- func: frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)
  variants: function, method
  dispatch:
    CPU, CUDA: floats.frexp
    Meta: floats.frexp_meta
  tags: pointwise

- func: frexp.Tensor_out(Tensor self, *, Tensor(a!) mantissa, Tensor(b!) exponent) -> (Tensor(a!) mantissa, Tensor(b!) exponent)

# self * 2^other.
- func: ldexp.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.ldexp
  autogen: ldexp.out
  tags: pointwise

- func: ldexp_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  variants: function, method

# The next number that the dtype can hold after `self`, in the direction of `other`.
- func: nextafter(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: floats.nextafter
  autogen: nextafter.out, nextafter_
  tags: pointwise
