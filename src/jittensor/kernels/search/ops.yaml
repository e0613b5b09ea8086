# Where each value would go in the last dimension of a sorted sequence: before its equals, or with `right` after.
# `sorter` has the indices that sort the sequence, if it is not sorted. A NaN goes at the end.
- func: searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.searchsorted
    Meta: meta.searchsorted

- func: searchsorted.Tensor_out(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None, Tensor(a!) out) -> Tensor(a!)

# The same, for one number.
- func: searchsorted.Scalar(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None) -> Tensor
  dispatch:
    CPU, CUDA: portable.searchsorted
    Meta: meta.searchsorted

- func: searchsorted.Scalar_out(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? sorter=None, Tensor(a!) out) -> Tensor(a!)

# The bucket of each element: how many of the ascending boundaries are below it, or with `right` not above it.
- func: bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
  dispatch:
    CPU, CUDA: portable.bucketize
    Meta: meta.bucketize

- func: bucketize.Tensor_out(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False, Tensor(a!) out) -> Tensor(a!)

# The same, for one number.
- func: bucketize.Scalar(Scalar self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor
  dispatch:
    CPU, CUDA: portable.bucketize
    Meta: meta.bucketize
  autogen: bucketize.Scalar_out

# Whether each element equals one of `test_elements`, or with `invert` none.
- func: isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor
  variants: function
  dispatch:
    CPU, CUDA: portable.isin
    Meta: meta.isin

- func: isin.Tensor_Tensor_out(Tensor elements, Tensor test_elements, *, bool assume_unique=False, bool invert=False, Tensor(a!) out) -> Tensor(a!)
  variants: function

# Whether each element equals a number.
- func: isin.Tensor_Scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, bool invert=False) -> Tensor
  variants: function
  dispatch:
    CPU, CUDA: portable.isin
    Meta: meta.isin

- func: isin.Tensor_Scalar_out(Tensor elements, Scalar test_element, *, bool assume_unique=False, bool invert=False, Tensor(a!) out) -> Tensor(a!)
  variants: function

# Whether a number equals one of `test_elements`.
- func: isin.Scalar_Tensor(Scalar element, Tensor test_elements, *, bool assume_unique=False, bool invert=False) -> Tensor
  variants: function
  dispatch:
    CPU, CUDA: portable.isin
    Meta: meta.isin

- func: isin.Scalar_Tensor_out(Scalar element, Tensor test_elements, *, bool assume_unique=False, bool invert=False, Tensor(a!) out) -> Tensor(a!)
  variants: function

# The distinct elements in ascending order, and if asked the index among them of each element.
- func: _unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)
  variants: function
  dispatch:
    CompositeExplicitAutograd: distinct.unique_without_counts
  tags: dynamic_output_shape
  autogen: _unique.out

# The distinct elements in ascending order, and if asked the index among them of each element, and their counts.
- func: _unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeExplicitAutograd: distinct.unique
  tags: dynamic_output_shape
  autogen: _unique2.out

# The distinct slices along a dimension in lexicographic order, with what `_unique2` gives.
- func: unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeExplicitAutograd: distinct.unique_dim
  tags: dynamic_output_shape
  autogen: unique_dim.out

# The first of each run of equal elements or slices, and if asked the run of each, and the runs' lengths.
- func: unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> (Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeExplicitAutograd: distinct.unique_consecutive
  tags: dynamic_output_shape
  autogen: unique_consecutive.out

# The first of each run of equal slices along a dimension, with what `unique_consecutive` gives.
- func: unique_dim_consecutive(Tensor self, int dim, bool return_inverse=False, bool return_counts=False) -> (Tensor, Tensor, Tensor)
  variants: function
  dispatch:
    CompositeExplicitAutograd: distinct.unique_dim_consecutive
  tags: dynamic_output_shape
  autogen: unique_dim_consecutive.out

# The indices that put a matrix's rows in lexicographic order. NaN is the greatest, and ties keep their order.
- func: jittensor::order_of_rows(Tensor self) -> Tensor
  dispatch:
    CPU, CUDA: portable.order_of_rows
    Meta: meta.order_of_rows

# Whether each slice along the first dimension starts a run of equal ones, and then True for the end.
- func: jittensor::run_boundaries(Tensor self) -> Tensor
  dispatch:
    CPU, CUDA: portable.run_boundaries
    Meta: meta.run_boundaries
