- keys: SemiStructured
  kernels:
    tensors.detach: detach
    tensors.to_dense: to_dense _to_dense
    tensors.values: values
    tensors.indices: indices
    tensors.t: t
    tensors.transpose: transpose.int
    tensors.permute: permute
    tensors.clone: clone
    tensors.to_copy: _to_copy
    tensors.copy_: copy_
    tensors.zero_: zero_
    tensors.mul: mul.Tensor mul.Scalar
    tensors.neg: neg
    tensors.add: add.Tensor
    tensors.linear: linear
    tensors.matmul: matmul
    tensors.mm: mm
    tensors.mv: mv
    tensors.addmm: addmm
