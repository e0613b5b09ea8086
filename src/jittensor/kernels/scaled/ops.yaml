# `(self * scale_a) @ (mat2 * scale_b) + bias` for float8 matrices, summed in float32.
# The scales' shapes say which elements share one. A float8 result is divided by `scale_result`.
- func: _scaled_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, Tensor? scale_result=None, ScalarType? out_dtype=None, bool use_fast_accum=False) -> Tensor
  dispatch:
    CPU: cpu.scaled_mm
    CUDA: cuda.scaled_mm
    Meta: meta.scaled_mm
  autogen: _scaled_mm.out

# Like `_scaled_mm`, with recipes that say which elements share a scale.
- func: _scaled_mm_v2(Tensor self, Tensor mat2, Tensor[] scale_a, int[] recipe_a, int[] swizzle_a, Tensor[] scale_b, int[] recipe_b, int[] swizzle_b, Tensor? bias, ScalarType? out_dtype, int[] contraction_dim=[], bool use_fast_accum=False) -> Tensor
  dispatch:
    CPU: cpu.scaled_mm_v2
    CUDA: cuda.scaled_mm_v2
    Meta: meta.scaled_mm_v2
  autogen: _scaled_mm_v2.out

# A product for each group. A 3-D operand has a matrix for each, and a 2-D one is cut at `offs`.
- func: _grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, ScalarType? out_dtype=None) -> Tensor
  dispatch:
    CPU: cpu.grouped_mm
    CUDA: cuda.grouped_mm
    Meta: meta.grouped_mm

# `_grouped_mm` of float8 operands, with a scale for each row on the left and each column on the right.
- func: _scaled_grouped_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? offs=None, Tensor? bias=None, Tensor? scale_result=None, ScalarType? out_dtype=None, bool use_fast_accum=False) -> Tensor
  dispatch:
    CPU: cpu.scaled_grouped_mm
    CUDA: cuda.scaled_grouped_mm
    Meta: meta.scaled_grouped_mm

# Like `_scaled_grouped_mm`, with recipes.
- func: _scaled_grouped_mm_v2(Tensor self, Tensor mat2, Tensor[] scale_a, int[] recipe_a, int[] swizzle_a, Tensor[] scale_b, int[] recipe_b, int[] swizzle_b, Tensor? offs=None, Tensor? bias=None, ScalarType? out_dtype=None, int[] contraction_dim=[], bool use_fast_accum=False) -> Tensor
  dispatch:
    CPU: cpu.scaled_grouped_mm_v2
    CUDA: cuda.scaled_grouped_mm_v2
    Meta: meta.scaled_grouped_mm_v2
