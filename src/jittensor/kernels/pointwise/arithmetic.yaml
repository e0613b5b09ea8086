# self + alpha * other.
- func: add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.add
  autogen: add_.Tensor, add.out
  tags: [core, pointwise]

- func: add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.add
  autogen: add_.Scalar, add.Scalar_out
  tags: [core, pointwise]

# self - alpha * other.
- func: sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.sub
  autogen: sub.out, sub_.Tensor
  tags: [core, pointwise]

- func: sub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.sub
  autogen: sub_.Scalar, sub.Scalar_out
  tags: [core, pointwise]

# other - alpha * self.
- func: rsub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.rsub
  autogen: rsub.Tensor_out
  tags: pointwise

- func: rsub.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.rsub
  autogen: rsub.Scalar_out
  tags: pointwise

# The product of matching elements.
- func: mul.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.mul
  autogen: mul_.Tensor, mul.out
  tags: [core, pointwise]

- func: mul.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.mul
  autogen: mul_.Scalar, mul.Scalar_out
  tags: [core, pointwise]

# The quotient of matching elements, rounded if `rounding_mode` is "trunc" or "floor".
- func: div.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div
  autogen: div_.Tensor, div.out
  tags: [core, pointwise]

- func: div.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div
  autogen: div_.Scalar, div.Scalar_out
  tags: [core, pointwise]

- func: div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div_rounding
  autogen: div_.Tensor_mode, div.out_mode
  tags: [core, pointwise]

- func: div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div_rounding
  autogen: div_.Scalar_mode, div.Scalar_mode_out
  tags: [core, pointwise]

# The quotient of matching elements, never rounded to a whole number.
- func: true_divide.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div
  autogen: true_divide_.Tensor, true_divide.out
  tags: pointwise

- func: true_divide.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div
  autogen: true_divide_.Scalar
  tags: pointwise

# The quotient of matching elements, rounded down.
- func: floor_divide(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div_rounding
  autogen: floor_divide_.Tensor, floor_divide.out
  tags: pointwise

- func: floor_divide.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.div_rounding
  autogen: floor_divide_.Scalar, floor_divide.Scalar_out
  tags: pointwise

# The remainder of a division, with the sign of the divisor.
- func: remainder.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.remainder
  autogen: remainder.Tensor_out, remainder_.Tensor
  tags: [core, pointwise]

- func: remainder.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.remainder
  autogen: remainder.Scalar_out, remainder_.Scalar
  tags: [core, pointwise]

- func: remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.remainder
  autogen: remainder.Scalar_Tensor_out
  tags: pointwise

# The remainder of a division, with the sign of the dividend.
- func: fmod.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.fmod
  autogen: fmod.Tensor_out, fmod_.Tensor
  tags: [core, pointwise]

- func: fmod.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.fmod
  autogen: fmod.Scalar_out, fmod_.Scalar
  tags: [core, pointwise]

# Each element to the power of `exponent`.
- func: pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.pow
  autogen: pow.Tensor_Tensor_out, pow_.Tensor
  tags: [core, pointwise]

- func: pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.pow_to_number
  autogen: pow.Tensor_Scalar_out, pow_.Scalar
  tags: [core, pointwise]

- func: pow.Scalar(Scalar self, Tensor exponent) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.pow_of_number
  autogen: pow.Scalar_out
  tags: [core, pointwise]

# self + weight * (end - self).
- func: lerp.Scalar(Tensor self, Tensor end, Scalar weight) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.lerp
  autogen: lerp_.Scalar, lerp.Scalar_out
  tags: pointwise

- func: lerp.Tensor(Tensor self, Tensor end, Tensor weight) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.lerp
  autogen: lerp_.Tensor, lerp.Tensor_out
  tags: pointwise

# self + value * tensor1 * tensor2.
- func: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.addcmul
  autogen: addcmul.out, addcmul_
  tags: pointwise

# self + value * tensor1 / tensor2.
- func: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.addcdiv
  autogen: addcdiv.out, addcdiv_
  tags: pointwise

# Complex numbers from their real and imaginary parts.
- func: complex(Tensor real, Tensor imag) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.from_parts
  autogen: complex.out
  tags: pointwise

# Complex numbers from their sizes and angles.
- func: polar(Tensor abs, Tensor angle) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.polar
  autogen: polar.out
  tags: pointwise

# Each element to the power of `exponent`, computed in float64 or complex128.
- func: float_power.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.float_power
  autogen: float_power.Tensor_Tensor_out
  tags: pointwise

- func: float_power_.Tensor(Tensor(a!) self, Tensor exponent) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.float_power_

- func: float_power.Scalar(Scalar self, Tensor exponent) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.float_power
  autogen: float_power.Scalar_out
  tags: pointwise

- func: float_power.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.float_power
  autogen: float_power.Tensor_Scalar_out
  tags: pointwise

- func: float_power_.Scalar(Tensor(a!) self, Scalar exponent) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.float_power_

# log(exp(self) + exp(other)), without overflow.
- func: logaddexp(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.logaddexp
  autogen: logaddexp.out
  tags: pointwise

# log2(2^self + 2^other), without overflow.
- func: logaddexp2(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.logaddexp2
  autogen: logaddexp2.out
  tags: pointwise

# self * log(other), or zero where `self` is zero and `other` is not NaN.
- func: xlogy.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.xlogy
  autogen: xlogy.OutTensor
  tags: pointwise

- func: xlogy_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)
  variants: function, method

- func: xlogy.Scalar_Self(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: arithmetic.xlogy
  autogen: xlogy.OutScalar_Self
  tags: pointwise

- func: xlogy.Scalar_Other(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.xlogy
  autogen: xlogy.OutScalar_Other
  tags: pointwise

- func: xlogy_.Scalar_Other(Tensor(a!) self, Scalar other) -> Tensor(a!)
  variants: function, method

# The greatest common divisor of matching integers.
- func: gcd(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.gcd
  autogen: gcd.out
  tags: pointwise

- func: gcd_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  variants: function, method

# The least common multiple of matching integers.
- func: lcm(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: arithmetic.lcm
  autogen: lcm.out
  tags: pointwise

- func: lcm_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  variants: function, method
