# The `sum`, `prod`, `mean`, `max` or `min` of each run of slices along an axis, given the runs' lengths or offsets.
# `initial` is one more term of each, which a mean does not count. With `unsafe`, the lengths need not cover the axis.
- func: segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.segment_reduce
  autogen: segment_reduce.out

# `segment_reduce` along the last dimension of the offsets. If they `cover`, the last must be the length of the data.
- func: jittensor::reduce_segments(Tensor data, Tensor offsets, str reduce, Scalar? initial, bool covers) -> Tensor
  dispatch:
    CPU, CUDA: portable.reduce_segments
    Meta: meta.reduce_segments

# The segment of each of `length` rows, or the number of segments for a row that is in none.
- func: jittensor::number_rows(Tensor offsets, int length) -> Tensor
  dispatch:
    CPU, CUDA: portable.number_rows
    Meta: meta.number_rows

# The sum (mode 0), mean (1) or maximum (2) of the rows of `weight` that each bag of indices lists.
# The other results are the bag of each index, the size of each bag, and the row of each maximum.
- func: embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.embedding_bag

- func: embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CompositeImplicitAutograd: composite.embedding_bag_with_padding

# `embedding_bag`, where a negative `padding_idx` stands for none.
- func: _embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: portable.embedding_bag
    Meta: meta.embedding_bag
  tags: core

# The gradient of `_embedding_bag` for its weight, dense or sparse.
- func: _embedding_bag_backward(Tensor grad, Tensor indices, Tensor offsets, Tensor offset2bag, Tensor bag_size, Tensor maximum_indices, SymInt num_weights, bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, int padding_idx=-1) -> Tensor
  dispatch:
    CompositeImplicitAutograd: grad.embedding_bag_backward

# The dot products of listed rows of two matrices; 0 where either row does not exist.
- func: jittensor::row_dots(Tensor left, Tensor left_rows, Tensor right, Tensor right_rows) -> Tensor
  dispatch:
    CPU, CUDA: portable.row_dots
    Meta: meta.row_dots
