# Whether both of two matching elements are not zero.
- func: logical_and(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.logical_and
  autogen: logical_and_, logical_and.out
  tags: [core, pointwise]

# Whether either of two matching elements is not zero.
- func: logical_or(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.logical_or
  autogen: logical_or_, logical_or.out
  tags: [core, pointwise]

# Whether just one of two matching elements is not zero.
- func: logical_xor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.logical_xor
  autogen: logical_xor_, logical_xor.out
  tags: [core, pointwise]

# Whether each element is zero.
- func: logical_not(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.logical_not
  autogen: logical_not_, logical_not.out
  tags: [core, pointwise]

# Each element with its bits inverted.
- func: bitwise_not(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_not
  autogen: bitwise_not_, bitwise_not.out
  tags: [core, pointwise]

# The bits that are set in both of two matching elements.
- func: bitwise_and.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_and
  autogen: bitwise_and.Tensor_out, bitwise_and_.Tensor
  tags: [core, pointwise]

- func: bitwise_and.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_and
  autogen: bitwise_and.Scalar_out, bitwise_and_.Scalar
  tags: [core, pointwise]

- func: bitwise_and.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_and
  autogen: bitwise_and.Scalar_Tensor_out
  tags: pointwise

# The bits that are set in either of two matching elements.
- func: bitwise_or.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_or
  autogen: bitwise_or.Tensor_out, bitwise_or_.Tensor
  tags: [core, pointwise]

- func: bitwise_or.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_or
  autogen: bitwise_or.Scalar_out, bitwise_or_.Scalar
  tags: [core, pointwise]

- func: bitwise_or.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_or
  autogen: bitwise_or.Scalar_Tensor_out
  tags: pointwise

# The bits that are set in just one of two matching elements.
- func: bitwise_xor.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_xor
  autogen: bitwise_xor.Tensor_out, bitwise_xor_.Tensor
  tags: [core, pointwise]

- func: bitwise_xor.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_xor
  autogen: bitwise_xor.Scalar_out, bitwise_xor_.Scalar
  tags: [core, pointwise]

- func: bitwise_xor.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_xor
  autogen: bitwise_xor.Scalar_Tensor_out
  tags: pointwise

# Each element shifted left by `other` bits.
- func: bitwise_left_shift.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_left
  autogen: bitwise_left_shift_.Tensor, bitwise_left_shift.Tensor_out
  tags: pointwise

- func: bitwise_left_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_left
  autogen: bitwise_left_shift_.Tensor_Scalar, bitwise_left_shift.Tensor_Scalar_out
  tags: pointwise

- func: bitwise_left_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.shift_left
  autogen: bitwise_left_shift.Scalar_Tensor_out
  tags: pointwise

# Each element shifted right by `other` bits, keeping its sign.
- func: bitwise_right_shift.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_right
  autogen: bitwise_right_shift_.Tensor, bitwise_right_shift.Tensor_out
  tags: pointwise

- func: bitwise_right_shift.Tensor_Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_right
  autogen: bitwise_right_shift_.Tensor_Scalar, bitwise_right_shift.Tensor_Scalar_out
  tags: pointwise

- func: bitwise_right_shift.Scalar_Tensor(Scalar self, Tensor other) -> Tensor
  dispatch:
    CPU, CUDA, Meta: logic.shift_right
  autogen: bitwise_right_shift.Scalar_Tensor_out
  tags: pointwise

# See `bitwise_and`.
- func: __and__.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_and
  autogen: __iand__.Tensor
  tags: pointwise

- func: __and__.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_and
  autogen: __iand__.Scalar
  tags: pointwise

# See `bitwise_or`.
- func: __or__.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_or
  autogen: __ior__.Tensor
  tags: pointwise

- func: __or__.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_or
  autogen: __ior__.Scalar
  tags: pointwise

# See `bitwise_xor`.
- func: __xor__.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_xor
  autogen: __ixor__.Tensor
  tags: pointwise

- func: __xor__.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.bitwise_xor
  autogen: __ixor__.Scalar
  tags: pointwise

# See `bitwise_left_shift`.
- func: __lshift__.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_left
  autogen: __ilshift__.Tensor, __lshift__.Tensor_out
  tags: pointwise

- func: __lshift__.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_left
  autogen: __ilshift__.Scalar, __lshift__.Scalar_out
  tags: pointwise

# See `bitwise_right_shift`.
- func: __rshift__.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_right
  autogen: __irshift__.Tensor, __rshift__.Tensor_out
  tags: pointwise

- func: __rshift__.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CPU, CUDA, Meta: logic.shift_right
  autogen: __irshift__.Scalar, __rshift__.Scalar_out
  tags: pointwise
