# Another name for `abs`.
- func: absolute(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.abs
  autogen: absolute_, absolute.out

# Another name for `neg`.
- func: negative(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.neg
  autogen: negative.out

- func: negative_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `trunc`.
- func: fix(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.trunc
  autogen: fix.out

- func: fix_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `sub`.
- func: subtract.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.sub.Tensor
  autogen: subtract.out, subtract_.Tensor

- func: subtract.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.sub.Scalar
  autogen: subtract_.Scalar

# Another name for `mul`.
- func: multiply.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.mul.Tensor
  autogen: multiply_.Tensor, multiply.out

- func: multiply.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.mul.Scalar
  autogen: multiply_.Scalar

# Another name for `div`.
- func: divide.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.div.Tensor
  autogen: divide_.Tensor, divide.out

- func: divide.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.div.Tensor_mode
  autogen: divide_.Tensor_mode, divide.out_mode

- func: divide.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.div.Scalar
  autogen: divide_.Scalar

- func: divide.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.div.Scalar_mode
  autogen: divide_.Scalar_mode

# Another name for `asin`.
- func: arcsin(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.asin
  autogen: arcsin.out

- func: arcsin_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `acos`.
- func: arccos(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.acos
  autogen: arccos.out

- func: arccos_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `atan`.
- func: arctan(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.atan
  autogen: arctan.out

- func: arctan_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `atan2`.
- func: arctan2(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.atan2
  autogen: arctan2.out, arctan2_

# Another name for `asinh`.
- func: arcsinh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.asinh
  autogen: arcsinh.out

- func: arcsinh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `acosh`.
- func: arccosh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.acosh
  autogen: arccosh.out

- func: arccosh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `atanh`.
- func: arctanh(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.atanh
  autogen: arctanh.out

- func: arctanh_(Tensor(a!) self) -> Tensor(a!)
  variants: function, method

# Another name for `gt`.
- func: greater.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.gt.Tensor
  autogen: greater.Tensor_out, greater_.Tensor

- func: greater.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.gt.Scalar
  autogen: greater.Scalar_out, greater_.Scalar

# Another name for `ge`.
- func: greater_equal.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.ge.Tensor
  autogen: greater_equal.Tensor_out, greater_equal_.Tensor

- func: greater_equal.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.ge.Scalar
  autogen: greater_equal.Scalar_out, greater_equal_.Scalar

# Another name for `lt`.
- func: less.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.lt.Tensor
  autogen: less.Tensor_out, less_.Tensor

- func: less.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.lt.Scalar
  autogen: less.Scalar_out, less_.Scalar

# Another name for `le`.
- func: less_equal.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.le.Tensor
  autogen: less_equal.Tensor_out, less_equal_.Tensor

- func: less_equal.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.le.Scalar
  autogen: less_equal.Scalar_out, less_equal_.Scalar

# Another name for `ne`.
- func: not_equal.Tensor(Tensor self, Tensor other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.ne.Tensor
  autogen: not_equal.Tensor_out, not_equal_.Tensor

- func: not_equal.Scalar(Tensor self, Scalar other) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: aten.ne.Scalar
  autogen: not_equal.Scalar_out, not_equal_.Scalar
