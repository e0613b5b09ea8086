# The same elements in another shape, or the same bytes as another dtype. It never copies.
- func: view(Tensor(a) self, SymInt[] size) -> Tensor(a)
  variants: method
  dispatch:
    CompositeExplicitAutograd: direct.view
  tags: core

- func: view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)
  variants: method
  dispatch:
    CompositeExplicitAutograd: direct.view_dtype

# A view with the shape of `other`.
- func: view_as(Tensor(a) self, Tensor other) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.view_as

# The same elements in another shape: a view if there is one, else a copy. One size may be -1.
- func: reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.reshape

# The same elements in the shape of `other`.
- func: reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.reshape_as

# Merges a run of dimensions into one.
- func: flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.flatten

# Splits one dimension into several.
- func: unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.unflatten

# The elements as a contiguous vector.
- func: ravel(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.ravel

# A view that repeats dimensions of size 1. A size of -1 keeps the dimension as it is.
- func: expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)
  variants: method
  dispatch:
    CompositeExplicitAutograd: direct.expand
  tags: core

# A view broadcast to the shape of `other`.
- func: expand_as(Tensor(a) self, Tensor other) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.expand_as

# A view broadcast to a shape.
- func: broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.broadcast_to

# Views of the tensors, broadcast to one shape.
- func: broadcast_tensors(Tensor[] tensors) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: composite.broadcast_tensors

# Sums over the dimensions along which `size` would broadcast to this tensor.
- func: sum_to_size(Tensor self, SymInt[] size) -> Tensor
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.sum_to_size

# A view with the dimensions in the order `dims`.
- func: permute(Tensor(a) self, int[] dims) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.permute
  tags: core

# A view with two dimensions swapped.
- func: transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.transpose

# Swaps two dimensions in place.
- func: transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)
  variants: method
  tags: inplace_view

# A view with two dimensions swapped.
- func: swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.swapaxes
  autogen: swapaxes_

# A view with two dimensions swapped.
- func: swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.swapaxes
  autogen: swapdims_

# The transpose of a matrix, as a view. Vectors and scalars are unchanged.
- func: t(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.t
  autogen: t_

# A view with the dimensions in reverse order.
- func: numpy_T(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.reverse_dims

# The conjugate transpose of a matrix.
- func: matrix_H(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.conjugate_transpose

# A view with the last two dimensions swapped.
- func: mT(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.transpose_matrices

# The conjugate, with the last two dimensions swapped.
- func: mH(Tensor(a) self) -> Tensor(a)
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.adjoint

# The conjugate, with the last two dimensions swapped.
- func: adjoint(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.adjoint

# A view with dimensions moved from `source` to `destination`; the others keep their order.
- func: movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.move_dims

- func: movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.move_dim

# Another name for `movedim`.
- func: moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.move_dims

- func: moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.move_dim

# A copy of the elements in another shape.
- func: view_copy(Tensor self, SymInt[] size) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.view_copy
  autogen: view_copy.out

# A 0-d tensor as a vector; any other as it is.
- func: atleast_1d(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.at_least_1d

# A 0-d tensor or a vector as one row; any other as it is.
- func: atleast_2d(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.at_least_2d

# A tensor of fewer than 3 dimensions as a matrix with a last dimension of size 1; any other as it is.
- func: atleast_3d(Tensor self) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.at_least_3d

# Whether two tensors have one shape.
- func: is_same_size(Tensor self, Tensor other) -> bool
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.is_same_size

# Whether two tensors are the same view of one storage.
- func: is_set_to(Tensor self, Tensor tensor) -> bool
  variants: method
  dispatch:
    CompositeImplicitAutograd: composite.is_set_to

# A view of one position along a dimension, without that dimension.
- func: select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.select
  tags: core

# A view of `start:end:step` along a dimension.
- func: slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.slice_
  tags: core

# A view of `length` positions from `start` along a dimension.
- func: narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.narrow

- func: narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.narrow_from_tensor

# A view without dimensions of size 1: all of them, or those among `dim`.
- func: squeeze(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.squeeze
  autogen: squeeze_

- func: squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.squeeze_dim
  autogen: squeeze_.dim
  tags: core

- func: squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.squeeze_dims
  autogen: squeeze_.dims
  tags: core

# A view with a new dimension of size 1.
- func: unsqueeze(Tensor(a) self, int dim) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.unsqueeze
  autogen: unsqueeze_
  tags: core

# A view of a diagonal of two dimensions, which become the last.
- func: diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.diagonal
  tags: core

# A view of the windows of `size` positions, `step` apart, along a dimension.
- func: unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)
  variants: method
  dispatch:
    CompositeExplicitAutograd: direct.unfold

# A view of the storage with any shape, strides and offset that lie within it.
- func: as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.as_strided
  tags: core

# Changes the shape, strides and offset in place.
- func: as_strided_(Tensor(a!) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a!)
  variants: function, method
  tags: inplace_view

# `as_strided` with its offset counted from the first element of `self`, so that the derivative needs no tensor.
- func: jittensor::restride(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt skip) -> Tensor(a)
  dispatch:
    CompositeExplicitAutograd: direct.restride

# Views of each position along a dimension, without that dimension.
- func: unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.unbind

# Views of consecutive parts, of the given sizes, along a dimension.
- func: split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.split_with_sizes
  tags: core

# Views of consecutive parts along a dimension: of one size, but for the last, or of listed sizes.
- func: split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.split

- func: split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.split_sizes

# Views of at most `chunks` consecutive parts, of equal size but for the last.
- func: chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.chunk

# A view of the whole tensor.
- func: alias(Tensor(a) self) -> Tensor(a)
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: direct.alias
  tags: core

# The same elements, off the tape.
- func: detach(Tensor(a) self) -> Tensor(a)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: direct.detach

# A view of complex numbers as pairs of real ones, in a new last dimension.
- func: view_as_real(Tensor(a) self) -> Tensor(a)
  dispatch:
    CompositeExplicitAutograd: direct.view_as_real

# A view of pairs of real numbers, in the last dimension, as complex ones.
- func: view_as_complex(Tensor(a) self) -> Tensor(a)
  dispatch:
    CompositeExplicitAutograd: direct.view_as_complex

# Changes the shape in place, and enlarges the storage if need be. New elements are uninitialised.
- func: resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: direct.resize_
  tags: [core, inplace_view]

# Makes this tensor empty, or a view of the storage of `source`.
- func: set_(Tensor(a!) self) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: direct.set_empty_
  tags: inplace_view

- func: set_.source_Tensor(Tensor(a!) self, Tensor source) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: direct.set_to_tensor_
  tags: inplace_view

- func: set_.source_Storage(Tensor(a!) self, Storage source) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: direct.set_to_storage_
  tags: inplace_view

- func: set_.source_Storage_storage_offset(Tensor(a!) self, Storage source, SymInt storage_offset, SymInt[] size, SymInt[] stride=[]) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeImplicitAutograd: direct.set_
  tags: inplace_view

# Changes the shape in place to that of another tensor.
- func: resize_as_(Tensor(a!) self, Tensor the_template, *, MemoryFormat? memory_format=None) -> Tensor(a!)
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: composite.resize_as_
  tags: inplace_view
