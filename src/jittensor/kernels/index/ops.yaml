# What `self[indices]` picks, for tensors of integers, masks, and None for a dimension that is kept whole.
- func: index.Tensor(Tensor self, Tensor?[] indices) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.index
  autogen: index.Tensor_out
  tags: [core, dynamic_output_shape]

# Writes or adds values to what `self[indices]` picks. Where indices repeat, the last wins, or all add up.
- func: index_put_(Tensor(a!) self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor(a!)
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.index_put_
  autogen: index_put, index_put.out

# `index` without masks.
- func: jittensor::take_at(Tensor self, Tensor?[] indices) -> Tensor
  dispatch:
    CPU, CUDA: portable.take_at
    Meta: meta.take_at

# `index_put_` without masks.
- func: jittensor::put_at_(Tensor(a!) self, Tensor?[] indices, Tensor values, bool accumulate) -> Tensor(a!)
  dispatch:
    CPU, CUDA: portable.put_at_
    Meta: meta.put_at_

# The slices along a dimension that a vector of indices lists.
- func: index_select(Tensor self, int dim, Tensor index) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: portable.index_select
    Meta: meta.index_select
  autogen: index_select.out
  tags: core

# Adds `alpha` times each slice of `source` to the slice that its index names. The result is reproducible.
- func: index_add_(Tensor(a!) self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.index_add_
    Meta: meta.index_add_
  autogen: index_add, index_add.out

# Copies each slice of `source` to the slice that its index names. Where indices repeat, the last wins.
- func: index_copy_(Tensor(a!) self, int dim, Tensor index, Tensor source) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.index_copy_
    Meta: meta.index_copy_
  autogen: index_copy, index_copy.out

# Sets the listed slices along a dimension to one value.
- func: index_fill_.int_Scalar(Tensor(a!) self, int dim, Tensor index, Scalar value) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.index_fill_
    Meta: meta.index_fill_
  autogen: index_fill.int_Scalar, index_fill.int_Scalar_out

- func: index_fill_.int_Tensor(Tensor(a!) self, int dim, Tensor index, Tensor value) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.index_fill_
    Meta: meta.index_fill_
  autogen: index_fill.int_Tensor, index_fill.int_Tensor_out

# For each index, the element at its position, but with the index as the coordinate in `dim`.
- func: gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: portable.gather
    Meta: meta.gather
  autogen: gather.out
  tags: core

# Writes values where `gather` would read them, or with `reduce`, adds or multiplies them in.
- func: scatter_.src(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.scatter_
    Meta: meta.scatter_
  autogen: scatter.src, scatter.src_out

- func: scatter_.value(Tensor(a!) self, int dim, Tensor index, Scalar value) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.scatter_
    Meta: meta.scatter_
  autogen: scatter.value, scatter.value_out

- func: scatter_.reduce(Tensor(a!) self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.scatter_
    Meta: meta.scatter_
  autogen: scatter.reduce, scatter.reduce_out

- func: scatter_.value_reduce(Tensor(a!) self, int dim, Tensor index, Scalar value, *, str reduce) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.scatter_
    Meta: meta.scatter_
  autogen: scatter.value_reduce, scatter.value_reduce_out

# Adds values where `gather` would read them. The result is reproducible.
- func: scatter_add_(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.scatter_add_
    Meta: meta.scatter_
  autogen: scatter_add, scatter_add.out

# Combines values where `gather` would read them, by `sum`, `prod`, `mean`, `amax` or `amin`. The result is reproducible.
# Without `include_self`, an element that an index names does not count its old value. Ties share a gradient equally.
- func: scatter_reduce_.two(Tensor(a!) self, int dim, Tensor index, Tensor src, str reduce, *, bool include_self=True) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: reductions.scatter_reduce_
    Meta: meta.scatter_reduce_
  autogen: scatter_reduce.two, scatter_reduce.two_out

# Combines each slice of `source` with the slice that its index names, by `prod`, `mean`, `amax` or `amin`.
# Without `include_self`, a slice that an index names does not count its old value. Ties share a gradient equally.
- func: index_reduce_(Tensor(a!) self, int dim, Tensor index, Tensor source, str reduce, *, bool include_self=True) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: reductions.index_reduce_
    Meta: meta.index_reduce_
  autogen: index_reduce, index_reduce.out

# The elements at some positions in row-major order, in the shape of `index`. A position may count from the end.
- func: take(Tensor self, Tensor index) -> Tensor
  variants: method, function
  dispatch:
    CPU, CUDA: portable.take_positions
    Meta: meta.take
  autogen: take.out

# Writes or adds values where `take` would read them. Where positions repeat, the last wins, or all add up.
- func: put_(Tensor(a!) self, Tensor index, Tensor source, bool accumulate=False) -> Tensor(a!)
  variants: method
  dispatch:
    CPU, CUDA: portable.put_positions_
    Meta: meta.put_
  autogen: put, put.out

# `self[indices]` where the mask is true, and `fill` elsewhere. An index out of bounds picks the nearest element.
- func: _unsafe_masked_index(Tensor self, Tensor mask, Tensor?[] indices, Scalar fill) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.masked_index

# A copy with values added to `self[indices]` where the mask is true. An index out of bounds picks the nearest element.
- func: _unsafe_masked_index_put_accumulate(Tensor self, Tensor mask, Tensor?[] indices, Tensor values) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.masked_index_add

# Like `gather`, but the other dimensions broadcast, and an index may count from the end.
- func: take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.take_along_dim
  autogen: take_along_dim.out

# A row of coordinates for each element that is not zero, in row-major order.
- func: nonzero(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: composite.nonzero
  autogen: nonzero.out
  tags: [dynamic_output_shape, core]

# Another name for `nonzero`.
- func: argwhere(Tensor self) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: aten.nonzero
  tags: dynamic_output_shape

# The first `size` rows of `nonzero`, and rows of `fill_value` if there are fewer. The host does not wait for the count.
- func: nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor
  variants: method, function
  dispatch:
    CompositeExplicitAutograd: composite.nonzero_static
  autogen: nonzero_static.out

# Given only a condition: for each dimension, the coordinates of the elements that are not zero.
- func: where(Tensor condition) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: composite.coordinates

# How many elements of a mask are set before each block of it, and then in all.
- func: jittensor::count_blocks(Tensor mask) -> Tensor
  dispatch:
    CPU: portable.count_blocks
    CUDA: cuda_masks.count_blocks
    Meta: meta.count_blocks

# The second step of `nonzero`. It is given only the result's first element, so that a new count needs no new plan.
- func: jittensor::list_nonzero_(Tensor(a!) self, Tensor mask, Tensor starts, Scalar count) -> Tensor(a!)
  dispatch:
    CPU: portable.list_nonzero_
    CUDA: cuda_masks.list_nonzero_
    Meta: meta.fill_from_mask_

# The same for `source[mask]`, where the two have one shape.
- func: jittensor::select_set_(Tensor(a!) self, Tensor mask, Tensor starts, Scalar count, Tensor source) -> Tensor(a!)
  dispatch:
    CPU: portable.select_set_
    CUDA: cuda_masks.select_set_
    Meta: meta.fill_from_mask_

# A vector of the elements where the mask is true. The two broadcast.
- func: masked_select(Tensor self, Tensor mask) -> Tensor
  variants: method, function
  dispatch:
    CompositeImplicitAutograd: composite.masked_select
  autogen: masked_select.out
  tags: dynamic_output_shape

# Writes the first elements of `source`, in order, where the mask is true.
- func: masked_scatter_(Tensor(a!) self, Tensor mask, Tensor source) -> Tensor(a!)
  variants: method
  dispatch:
    CompositeExplicitAutograd: composite.masked_scatter_

- func: masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor
  variants: function, method
  dispatch:
    CompositeExplicitAutograd: composite.masked_scatter
  autogen: masked_scatter.out
  tags: core

# The gradient of `masked_scatter` for a source of the shape `sizes`.
- func: masked_scatter_backward(Tensor grad_output, Tensor mask, SymInt[] sizes) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.masked_scatter_backward

# The row of `weight` for each index. The row `padding_idx` gets no gradient.
- func: embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False) -> Tensor
  dispatch:
    CPU, CUDA: portable.embedding
    Meta: meta.embedding
  autogen: embedding.out
  tags: core

# The gradient of `embedding`: the sum, or with `scale_grad_by_freq` the mean, of the rows for each index.
- func: embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq) -> Tensor
  dispatch:
    CPU, CUDA: portable.embedding_dense_backward
    Meta: meta.embedding_dense_backward
  autogen: embedding_dense_backward.out
  tags: core

# Scales down each listed row whose norm exceeds `max_norm`.
- func: embedding_renorm_(Tensor(a!) self, Tensor indices, float max_norm, float norm_type) -> Tensor(a!)
  dispatch:
    CompositeExplicitAutograd: composite.embedding_renorm_

# For each class, a vector of zeros with a one at that position. By default, the greatest class gives the length.
- func: one_hot(Tensor self, int num_classes=-1) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.one_hot
  tags: dynamic_output_shape
