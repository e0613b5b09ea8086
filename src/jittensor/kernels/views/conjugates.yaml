# A view of the complex conjugates. A real tensor is returned itself.
- func: conj(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: conjugates.conj

# A view of the complex conjugates.
- func: _conj(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: conjugates.conjugate_view

# A view of the negatives.
- func: _neg_view(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: conjugates.negative_view

# This tensor, or a plain copy if it is a conjugate view.
- func: resolve_conj(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: conjugates.resolve_conj

# This tensor, or a plain copy if it is a negative view.
- func: resolve_neg(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: conjugates.resolve_neg

# Whether this is a conjugate view.
- func: is_conj(Tensor self) -> bool
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: conjugates.is_conj

# Whether this is a negative view, as the imaginary part of a conjugate view is.
- func: is_neg(Tensor self) -> bool
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: conjugates.is_neg

# A view of the real parts.
- func: real(Tensor(a) self) -> Tensor(a)
  dispatch:
    CompositeImplicitAutograd: conjugates.real

# A view of the imaginary parts of a complex tensor.
- func: imag(Tensor(a) self) -> Tensor(a)
  dispatch:
    CompositeImplicitAutograd: conjugates.imag
