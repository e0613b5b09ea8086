# With `out_dtype` float32, the sums of float16 and bfloat16 products are not rounded to those dtypes.

# `mm` with a result of `out_dtype`.
- func: mm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor
  dispatch:
    CPU: cpu.matmul_as
    CUDA: cuda.matmul_as
    Meta: meta.mm_as
  autogen: mm.dtype_out

# `bmm` with a result of `out_dtype`.
- func: bmm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor
  dispatch:
    CPU: cpu.matmul_as
    CUDA: cuda.matmul_as
    Meta: meta.bmm_as
  autogen: bmm.dtype_out

# `addmm` with a result of `out_dtype`.
- func: addmm.dtype(Tensor self, Tensor mat1, Tensor mat2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  dispatch:
    CPU: cpu.addmm_as
    CUDA: cuda.addmm_as
    Meta: meta.addmm_as
  autogen: addmm.dtype_out

# `baddbmm` with a result of `out_dtype`.
- func: baddbmm.dtype(Tensor self, Tensor batch1, Tensor batch2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  dispatch:
    CPU: cpu.addmm_as
    CUDA: cuda.addmm_as
    Meta: meta.baddbmm_as
  autogen: baddbmm.dtype_out
