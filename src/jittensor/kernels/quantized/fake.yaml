# `(clamp(round(self / scale) + zero_point, quant_min, quant_max) - zero_point) * scale`.
# The gradient passes unchanged through the elements that were not clamped.
- func: fake_quantize_per_tensor_affine(Tensor self, float scale, int zero_point, int quant_min, int quant_max) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.fake

- func: fake_quantize_per_tensor_affine.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, int quant_min, int quant_max) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.fake_by_tensors

# Like `fake_quantize_per_tensor_affine`, with a scale and a zero point for each index along `axis`.
- func: fake_quantize_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis, int quant_min, int quant_max) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.fake_channels

# `fake_quantize_per_tensor_affine`, and a mask of the elements that were not clamped.
- func: fake_quantize_per_tensor_affine_cachemask(Tensor self, float scale, int zero_point, int quant_min, int quant_max) -> (Tensor output, Tensor mask)
  dispatch:
    CPU, CUDA: fake.per_tensor
    Meta: meta.fake

# The same with tensors as parameters. If `fake_quant_enabled` is 0, a copy and a mask that is all true.
- func: _fake_quantize_per_tensor_affine_cachemask_tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, Tensor fake_quant_enabled, int quant_min, int quant_max) -> (Tensor output, Tensor mask)
  dispatch:
    CPU, CUDA: fake.by_tensors
    Meta: meta.fake_by_tensors

# `fake_quantize_per_channel_affine`, and a mask of the elements that were not clamped.
- func: fake_quantize_per_channel_affine_cachemask(Tensor self, Tensor scale, Tensor zero_point, int axis, int quant_min, int quant_max) -> (Tensor output, Tensor mask)
  dispatch:
    CPU, CUDA: fake.per_channel
    Meta: meta.fake_channels

# `grad * mask`.
- func: fake_quantize_per_tensor_affine_cachemask_backward(Tensor grad, Tensor mask) -> Tensor
  dispatch:
    CPU, CUDA: fake.masked
    Meta: meta.masked

# `grad * mask`.
- func: fake_quantize_per_channel_affine_cachemask_backward(Tensor grad, Tensor mask) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.fake_quantize_per_tensor_affine_cachemask_backward

# Fake quantization whose scale and zero point get gradients too, times `grad_factor`.
- func: _fake_quantize_learnable_per_tensor_affine(Tensor self, Tensor scale, Tensor zero_point, int quant_min, int quant_max, float grad_factor=1.0) -> Tensor
  dispatch:
    CPU, CUDA: fake.learnable
    Meta: meta.learnable

# The gradients of `self`, `scale` and `zero_point`.
- func: _fake_quantize_learnable_per_tensor_affine_backward(Tensor grad, Tensor self, Tensor scale, Tensor zero_point, int quant_min, int quant_max, float grad_factor=1.0) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: fake.learnable_backward
    Meta: meta.learnable_backward

# Fake quantization per channel whose scales and zero points get gradients too, times `grad_factor`.
- func: _fake_quantize_learnable_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis, int quant_min, int quant_max, float grad_factor=1.0) -> Tensor
  dispatch:
    CPU, CUDA: fake.learnable_channels
    Meta: meta.learnable_channels

# The gradients of `self`, `scale` and `zero_point`.
- func: _fake_quantize_learnable_per_channel_affine_backward(Tensor grad, Tensor self, Tensor scale, Tensor zero_point, int axis, int quant_min, int quant_max, float grad_factor=1.0) -> (Tensor, Tensor, Tensor)
  dispatch:
    CPU, CUDA: fake.learnable_channels_backward
    Meta: meta.learnable_channels_backward
