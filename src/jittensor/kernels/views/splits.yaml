# Views of consecutive parts along a dimension: so many, as equal as can be, or those between listed positions.
- func: tensor_split.sections(Tensor(a -> *) self, SymInt sections, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.into_sections

- func: tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.at_positions

- func: tensor_split.tensor_indices_or_sections(Tensor(a -> *) self, Tensor tensor_indices_or_sections, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.by_tensor

# Views of consecutive parts along the columns (a vector's only dimension): so many of one size, or those between listed positions.
- func: hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.hsplit

- func: hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.hsplit

# Views of consecutive parts along the rows: so many of one size, or those between listed positions.
- func: vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.vsplit

- func: vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.vsplit

# Views of consecutive parts along the third dimension: so many of one size, or those between listed positions.
- func: dsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.dsplit

- func: dsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.dsplit

# Given a slice of `src`, a view of the slice's storage with the shape, strides and offset of `src`.
- func: slice_inverse(Tensor(a) self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: splits.slice_inverse
