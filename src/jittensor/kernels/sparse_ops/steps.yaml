# The first step of a union of rows of ascending keys. The second result ends with the size of the union.
- func: jittensor::measure_union(Tensor left_bounds, Tensor left_keys, Tensor right_bounds, Tensor right_keys) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: merging.measure
    Meta: merging.measure_meta

# The bounds and keys of a union that `measure_union` gave as `pieces`, and for each key `left + alpha * right`.
- func: jittensor::union_sum(Tensor[] pieces, Tensor left_keys, Tensor right_keys, int count, Tensor left, Tensor right, Scalar alpha) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: merging.merged_sum
    Meta: merging.sum_meta

# The bounds and keys of such a union, and each key's position on either side: one past the last if it has none.
- func: jittensor::union_sources(Tensor[] pieces, Tensor left_keys, Tensor right_keys, int count) -> (Tensor, Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: merging.merged_sources
    Meta: merging.sources_meta

# The gradient of `gather` from a tensor of that size, as a COO tensor with an entry for each index.
- func: jittensor::sparse_gather_backward(Tensor grad, int[] size, int dim, Tensor index) -> Tensor
  dispatch:
    CompositeImplicitAutograd: gradients.gathered
