- keys: Sparse SparseCsr
  kernels:
    conversions.first_element: _local_scalar_dense
    copies.clone: clone
    copies.to_copy: _to_copy
    copies.copy_: copy_
    copies.zero_: zero_
    copies.zeros: zeros
    copies.empty: empty.memory_format
    copies.new_zeros: new_zeros new_empty
    copies.zeros_like: zeros_like
    copies.empty_like: empty_like
    copies.resize_as_: resize_as_
    transposition.permute: permute
    transposition.transpose: transpose.int
    transposition.transpose_: transpose_
    transposition.t: t
    transposition.t_: t_
    transposition.alias: alias
    transposition.view_as_real: view_as_real
    transposition.view_as_complex: view_as_complex
