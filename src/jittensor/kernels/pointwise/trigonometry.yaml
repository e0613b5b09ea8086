# The tangent of each element, in radians.
- func: tan(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.tan
  autogen: tan.out
  tags: [core, pointwise]

- func: tan_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The hyperbolic sine of each element.
- func: sinh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.sinh
  autogen: sinh.out
  tags: [core, pointwise]

- func: sinh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The hyperbolic cosine of each element.
- func: cosh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.cosh
  autogen: cosh.out
  tags: [core, pointwise]

- func: cosh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The angle, in radians, whose sine is each element.
- func: asin(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.asin
  autogen: asin.out
  tags: [core, pointwise]

- func: asin_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The angle, in radians, whose cosine is each element.
- func: acos(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.acos
  autogen: acos.out
  tags: [core, pointwise]

- func: acos_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The angle, in radians, whose tangent is each element.
- func: atan(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.atan
  autogen: atan.out
  tags: [core, pointwise]

- func: atan_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The angle, from -pi to pi, of the point whose x is `other` and whose y is `self`.
- func: atan2(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.atan2
  autogen: atan2.out, atan2_
  tags: [core, pointwise]

# The inverse hyperbolic sine of each element.
- func: asinh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.asinh
  autogen: asinh.out
  tags: [core, pointwise]

- func: asinh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The inverse hyperbolic cosine of each element.
- func: acosh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.acosh
  autogen: acosh.out
  tags: [core, pointwise]

- func: acosh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# The inverse hyperbolic tangent of each element.
- func: atanh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.atanh
  autogen: atanh.out
  tags: [core, pointwise]

- func: atanh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# sqrt(self^2 + other^2), without overflow or underflow in the squares.
- func: hypot(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.hypot
  autogen: hypot.out, hypot_
  tags: pointwise

# Each angle in degrees, in radians.
- func: deg2rad(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.deg2rad
  autogen: deg2rad.out
  tags: pointwise

- func: deg2rad_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Each angle in radians, in degrees.
- func: rad2deg(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: trigonometry.rad2deg
  autogen: rad2deg.out
  tags: pointwise

- func: rad2deg_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method
