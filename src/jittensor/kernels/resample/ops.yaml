# Resizes signals by copying, for each output, the input under its first corner.
- func: upsample_nearest1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest1d
    CUDA: portable.upsample_nearest1d
    Meta: meta.upsample_nearest1d
  autogen: upsample_nearest1d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_nearest1d
  autogen: upsample_nearest1d.vec_out

# The gradient of `upsample_nearest1d`.
- func: upsample_nearest1d_backward(Tensor grad_output, SymInt[1] output_size, SymInt[3] input_size, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest1d_backward
    CUDA: portable.upsample_nearest1d_backward
    Meta: meta.upsample_nearest1d_backward
  autogen: upsample_nearest1d_backward.grad_input

# Resizes images by copying, for each output, the input under its first corner.
- func: upsample_nearest2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest2d
    CUDA: portable.upsample_nearest2d
    Meta: meta.upsample_nearest2d
  autogen: upsample_nearest2d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_nearest2d
  autogen: upsample_nearest2d.vec_out
  tags: core

# The gradient of `upsample_nearest2d`.
- func: upsample_nearest2d_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest2d_backward
    CUDA: portable.upsample_nearest2d_backward
    Meta: meta.upsample_nearest2d_backward
  autogen: upsample_nearest2d_backward.grad_input

# Resizes volumes by copying, for each output, the input under its first corner.
- func: upsample_nearest3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest3d
    CUDA: portable.upsample_nearest3d
    Meta: meta.upsample_nearest3d
  autogen: upsample_nearest3d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_nearest3d
  autogen: upsample_nearest3d.vec_out

# The gradient of `upsample_nearest3d`.
- func: upsample_nearest3d_backward(Tensor grad_output, SymInt[3] output_size, SymInt[5] input_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_nearest3d_backward
    CUDA: portable.upsample_nearest3d_backward
    Meta: meta.upsample_nearest3d_backward
  autogen: upsample_nearest3d_backward.grad_input

# Resizes signals by copying, for each output, the input under its centre.
- func: _upsample_nearest_exact1d(Tensor self, SymInt[1] output_size, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact1d
    CUDA: portable._upsample_nearest_exact1d
    Meta: meta._upsample_nearest_exact1d
  autogen: _upsample_nearest_exact1d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_nearest_exact1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_nearest_exact1d
  autogen: _upsample_nearest_exact1d.vec_out

# The gradient of `_upsample_nearest_exact1d`.
- func: _upsample_nearest_exact1d_backward(Tensor grad_output, SymInt[1] output_size, SymInt[3] input_size, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact1d_backward
    CUDA: portable._upsample_nearest_exact1d_backward
    Meta: meta._upsample_nearest_exact1d_backward
  autogen: _upsample_nearest_exact1d_backward.grad_input

# Resizes images by copying, for each output, the input under its centre.
- func: _upsample_nearest_exact2d(Tensor self, SymInt[2] output_size, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact2d
    CUDA: portable._upsample_nearest_exact2d
    Meta: meta._upsample_nearest_exact2d
  autogen: _upsample_nearest_exact2d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_nearest_exact2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_nearest_exact2d
  autogen: _upsample_nearest_exact2d.vec_out

# The gradient of `_upsample_nearest_exact2d`.
- func: _upsample_nearest_exact2d_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact2d_backward
    CUDA: portable._upsample_nearest_exact2d_backward
    Meta: meta._upsample_nearest_exact2d_backward
  autogen: _upsample_nearest_exact2d_backward.grad_input

# Resizes volumes by copying, for each output, the input under its centre.
- func: _upsample_nearest_exact3d(Tensor self, SymInt[3] output_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact3d
    CUDA: portable._upsample_nearest_exact3d
    Meta: meta._upsample_nearest_exact3d
  autogen: _upsample_nearest_exact3d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_nearest_exact3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_nearest_exact3d
  autogen: _upsample_nearest_exact3d.vec_out

# The gradient of `_upsample_nearest_exact3d`.
- func: _upsample_nearest_exact3d_backward(Tensor grad_output, SymInt[3] output_size, SymInt[5] input_size, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_nearest_exact3d_backward
    CUDA: portable._upsample_nearest_exact3d_backward
    Meta: meta._upsample_nearest_exact3d_backward
  autogen: _upsample_nearest_exact3d_backward.grad_input

# Resizes signals by linear interpolation.
- func: upsample_linear1d(Tensor self, SymInt[1] output_size, bool align_corners, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_linear1d
    CUDA: portable.upsample_linear1d
    Meta: meta.upsample_linear1d
  autogen: upsample_linear1d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_linear1d
  autogen: upsample_linear1d.vec_out

# The gradient of `upsample_linear1d`.
- func: upsample_linear1d_backward(Tensor grad_output, SymInt[1] output_size, SymInt[3] input_size, bool align_corners, float? scales=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_linear1d_backward
    CUDA: portable.upsample_linear1d_backward
    Meta: meta.upsample_linear1d_backward
  autogen: upsample_linear1d_backward.grad_input

# Resizes images by linear interpolation along each axis.
- func: upsample_bilinear2d(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_bilinear2d
    CUDA: portable.upsample_bilinear2d
    Meta: meta.upsample_bilinear2d
  autogen: upsample_bilinear2d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_bilinear2d
  autogen: upsample_bilinear2d.vec_out
  tags: core

# The gradient of `upsample_bilinear2d`.
- func: upsample_bilinear2d_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_bilinear2d_backward
    CUDA: portable.upsample_bilinear2d_backward
    Meta: meta.upsample_bilinear2d_backward
  autogen: upsample_bilinear2d_backward.grad_input

# Resizes volumes by linear interpolation along each axis.
- func: upsample_trilinear3d(Tensor self, SymInt[3] output_size, bool align_corners, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_trilinear3d
    CUDA: portable.upsample_trilinear3d
    Meta: meta.upsample_trilinear3d
  autogen: upsample_trilinear3d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_trilinear3d
  autogen: upsample_trilinear3d.vec_out

# The gradient of `upsample_trilinear3d`.
- func: upsample_trilinear3d_backward(Tensor grad_output, SymInt[3] output_size, SymInt[5] input_size, bool align_corners, float? scales_d=None, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_trilinear3d_backward
    CUDA: portable.upsample_trilinear3d_backward
    Meta: meta.upsample_trilinear3d_backward
  autogen: upsample_trilinear3d_backward.grad_input

# Resizes images by cubic convolution along each axis.
- func: upsample_bicubic2d(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_bicubic2d
    CUDA: portable.upsample_bicubic2d
    Meta: meta.upsample_bicubic2d
  autogen: upsample_bicubic2d.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: upsample_bicubic2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite.upsample_bicubic2d
  autogen: upsample_bicubic2d.vec_out

# The gradient of `upsample_bicubic2d`.
- func: upsample_bicubic2d_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu.upsample_bicubic2d_backward
    CUDA: portable.upsample_bicubic2d_backward
    Meta: meta.upsample_bicubic2d_backward
  autogen: upsample_bicubic2d_backward.grad_input

# Resizes images with a triangular filter, which is widened where they shrink.
- func: _upsample_bilinear2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_bilinear2d_aa
    CUDA: portable._upsample_bilinear2d_aa
    Meta: meta._upsample_bilinear2d_aa
  autogen: _upsample_bilinear2d_aa.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_bilinear2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_bilinear2d_aa
  autogen: _upsample_bilinear2d_aa.vec_out

# The gradient of `_upsample_bilinear2d_aa`.
- func: _upsample_bilinear2d_aa_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_bilinear2d_aa_backward
    CUDA: portable._upsample_bilinear2d_aa_backward
    Meta: meta._upsample_bilinear2d_aa_backward
  autogen: _upsample_bilinear2d_aa_backward.grad_input

# Resizes images with a cubic filter, which is widened where they shrink.
- func: _upsample_bicubic2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_bicubic2d_aa
    CUDA: portable._upsample_bicubic2d_aa
    Meta: meta._upsample_bicubic2d_aa
  autogen: _upsample_bicubic2d_aa.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_bicubic2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_bicubic2d_aa
  autogen: _upsample_bicubic2d_aa.vec_out

# The gradient of `_upsample_bicubic2d_aa`.
- func: _upsample_bicubic2d_aa_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_bicubic2d_aa_backward
    CUDA: portable._upsample_bicubic2d_aa_backward
    Meta: meta._upsample_bicubic2d_aa_backward
  autogen: _upsample_bicubic2d_aa_backward.grad_input

# Resizes images with the Lanczos filter of three lobes, which is widened where they shrink.
- func: _upsample_lanczos2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_lanczos2d_aa
    CUDA: portable._upsample_lanczos2d_aa
    Meta: meta._upsample_lanczos2d_aa
  autogen: _upsample_lanczos2d_aa.out

# It takes either the output's sizes, or the factors that multiply the input's.
- func: _upsample_lanczos2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors) -> Tensor
  python_module: nn
  dispatch:
    CompositeImplicitAutograd: composite._upsample_lanczos2d_aa
  autogen: _upsample_lanczos2d_aa.vec_out

# The gradient of `_upsample_lanczos2d_aa`.
- func: _upsample_lanczos2d_aa_backward(Tensor grad_output, SymInt[2] output_size, SymInt[4] input_size, bool align_corners, float? scales_h=None, float? scales_w=None) -> Tensor
  python_module: nn
  dispatch:
    CPU: cpu._upsample_lanczos2d_aa_backward
    CUDA: portable._upsample_lanczos2d_aa_backward
    Meta: meta._upsample_lanczos2d_aa_backward
  autogen: _upsample_lanczos2d_aa_backward.grad_input
