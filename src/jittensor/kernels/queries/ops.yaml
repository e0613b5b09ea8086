# The number of dimensions.
- func: dim(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.dim

# The number of elements.
- func: numel(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.numel

# The size of one dimension.
- func: size.int(Tensor self, int dim) -> int
  dispatch:
    CompositeImplicitAutograd: composite.size

# How many elements of storage lie between neighbours in one dimension.
- func: stride.int(Tensor self, int dim) -> int
  dispatch:
    CompositeImplicitAutograd: composite.stride

# How many elements of the storage precede the first element.
- func: storage_offset(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.storage_offset

# Whether the elements lie without gaps, in the order of a memory format.
- func: is_contiguous(Tensor self) -> bool
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.is_contiguous

- func: is_contiguous.memory_format(Tensor self, MemoryFormat memory_format) -> bool
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.is_contiguous

# Whether the dtype has negative values.
- func: is_signed(Tensor self) -> bool
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.is_signed

# The index of its CUDA device; -1 for any other.
- func: get_device(Tensor self) -> int
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.get_device

# Whether a result of one dtype may be written to a tensor of another.
- func: can_cast(ScalarType from_, ScalarType to) -> bool
  dispatch:
    CompositeImplicitAutograd: composite.can_cast

# The smallest dtype that is of the kind of both and no narrower.
- func: promote_types(ScalarType type1, ScalarType type2) -> ScalarType
  dispatch:
    CompositeImplicitAutograd: composite.promote_types

# Raises with the message if the number is zero.
- func: _assert_scalar(Scalar self, str assert_msg) -> ()
  dispatch:
    CompositeImplicitAutograd: composite.assert_scalar

# Raises if the only element is zero. It waits for the device.
- func: _assert_async(Tensor self) -> ()
  dispatch:
    CompositeImplicitAutograd: composite.assert_nonzero

- func: _assert_async.msg(Tensor self, str assert_msg) -> ()
  dispatch:
    CompositeImplicitAutograd: composite.assert_nonzero

# Raises unless the tensor has each property that is given.
- func: _assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()
  dispatch:
    CompositeImplicitAutograd: composite.assert_metadata

# Prints a line to standard output.
- func: _print(str s) -> ()
  dispatch:
    CompositeImplicitAutograd: composite.print_line
