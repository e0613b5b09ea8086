- keys: Sparse SparseCsr NestedTensor Quantized
  kernels:
    values.detach: detach
