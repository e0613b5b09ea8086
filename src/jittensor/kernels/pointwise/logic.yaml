# Whether each element equals `other`.
- func: eq.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.eq
  autogen: eq_.Tensor, eq.Tensor_out
  tags: [core, pointwise]

- func: eq.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.eq
  autogen: eq_.Scalar, eq.Scalar_out
  tags: [core, pointwise]

# Whether each element differs from `other`.
- func: ne.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.ne
  autogen: ne.Tensor_out, ne_.Tensor
  tags: [core, pointwise]

- func: ne.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.ne
  autogen: ne.Scalar_out, ne_.Scalar
  tags: [core, pointwise]

# Whether each element is less than `other`.
- func: lt.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.lt
  autogen: lt.Tensor_out, lt_.Tensor
  tags: [core, pointwise]

- func: lt.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.lt
  autogen: lt.Scalar_out, lt_.Scalar
  tags: [core, pointwise]

# Whether each element is at most `other`.
- func: le.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.le
  autogen: le.Tensor_out, le_.Tensor
  tags: [core, pointwise]

- func: le.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.le
  autogen: le.Scalar_out, le_.Scalar
  tags: [core, pointwise]

# Whether each element is greater than `other`.
- func: gt.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.gt
  autogen: gt.Tensor_out, gt_.Tensor
  tags: [core, pointwise]

- func: gt.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.gt
  autogen: gt.Scalar_out, gt_.Scalar
  tags: [core, pointwise]

# Whether each element is at least `other`.
- func: ge.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.ge
  autogen: ge.Tensor_out, ge_.Tensor
  tags: [core, pointwise]

- func: ge.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.ge
  autogen: ge.Scalar_out, ge_.Scalar
  tags: [core, pointwise]

# Whether each element is NaN.
- func: isnan(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isnan
  autogen: isnan.out
  tags: [core, pointwise]

# Whether each element is infinite.
- func: isinf(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isinf
  autogen: isinf.out
  tags: [core, pointwise]

# Whether each element is neither infinite nor NaN.
- func: isfinite(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isfinite
  tags: pointwise

# Whether each element is within atol + rtol * abs(other) of `other`.
- func: isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isclose
  tags: pointwise

# The greater of matching elements; NaN if either is.
- func: maximum(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.maximum
  autogen: maximum.out
  tags: [core, pointwise]

# With two tensors, the greater of matching elements.
- func: max.other(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.maximum
  autogen: max.out
  tags: pointwise

# The lesser of matching elements; NaN if either is.
- func: minimum(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.minimum
  autogen: minimum.out
  tags: [core, pointwise]

# With two tensors, the lesser of matching elements.
- func: min.other(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.minimum
  autogen: min.out
  tags: pointwise

# Each element, raised to at least `min` and then lowered to at most `max`.
- func: clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp
  autogen: clamp.out
  tags: [core, pointwise]

- func: clamp_(Tensor(a!) self, Scalar? min=None, Scalar? max=None) -> Tensor(a!)
  variants: function, method

- func: clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp
  autogen: clamp.Tensor_out
  tags: [core, pointwise]

- func: clamp_.Tensor(Tensor(a!) self, Tensor? min=None, Tensor? max=None) -> Tensor(a!)
  variants: function, method

# Another name for `clamp`.
- func: clip(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp
  autogen: clip.out
  tags: pointwise

- func: clip_(Tensor(a!) self, Scalar? min=None, Scalar? max=None) -> Tensor(a!)
  variants: function, method

- func: clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp
  autogen: clip.Tensor_out
  tags: pointwise

- func: clip_.Tensor(Tensor(a!) self, Tensor? min=None, Tensor? max=None) -> Tensor(a!)
  variants: function, method

# Each element, raised to at least `min`.
- func: clamp_min(Tensor self, Scalar min) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp_min
  autogen: clamp_min.out
  tags: pointwise

- func: clamp_min_(Tensor(a!) self, Scalar min) -> Tensor(a!)
  variants: function, method

- func: clamp_min.Tensor(Tensor self, Tensor min) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp_min
  autogen: clamp_min.Tensor_out
  tags: pointwise

- func: clamp_min_.Tensor(Tensor(a!) self, Tensor min) -> Tensor(a!)
  variants: function, method

# Each element, lowered to at most `max`.
- func: clamp_max(Tensor self, Scalar max) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp_max
  autogen: clamp_max.out
  tags: pointwise

- func: clamp_max_(Tensor(a!) self, Scalar max) -> Tensor(a!)
  variants: function, method

- func: clamp_max.Tensor(Tensor self, Tensor max) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.clamp_max
  autogen: clamp_max.Tensor_out
  tags: pointwise

- func: clamp_max_.Tensor(Tensor(a!) self, Tensor max) -> Tensor(a!)
  variants: function, method

# `self` where the condition holds, and `other` elsewhere.
- func: where.self(Tensor condition, Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.where
  autogen: where.self_out
  tags: [core, pointwise]

- func: where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.where
  tags: pointwise

- func: where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.where
  tags: pointwise

- func: where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.where
  tags: pointwise

# `value` where the mask is true, and this tensor's elements elsewhere.
- func: masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.masked_fill
  autogen: masked_fill_.Scalar, masked_fill.Scalar_out
  tags: pointwise

- func: masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.masked_fill
  autogen: masked_fill_.Tensor, masked_fill.Tensor_out
  tags: pointwise

# The greater of matching elements; a number wins against NaN.
- func: fmax(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.fmax
  autogen: fmax.out
  tags: pointwise

# The lesser of matching elements; a number wins against NaN.
- func: fmin(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.fmin
  autogen: fmin.out
  tags: pointwise

# 0 for a negative element, 1 for a positive one, and `values` at zero.
- func: heaviside(Tensor self, Tensor values) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.heaviside
  autogen: heaviside.out, heaviside_
  tags: pointwise

# Whether each element is plus infinity.
- func: isposinf(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isposinf
  autogen: isposinf.out
  tags: pointwise

# Whether each element is minus infinity.
- func: isneginf(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isneginf
  autogen: isneginf.out
  tags: pointwise

# Whether each element has no imaginary part.
- func: isreal(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.isreal
  tags: pointwise
