# The integers `round(self / scale + zero_point)`, clipped to their range, as a quantized tensor.
- func: quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.quantize_per_tensor

- func: quantize_per_tensor.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.quantize_by_tensors

- func: quantize_per_tensor.tensors(Tensor[] tensors, Tensor scales, Tensor zero_points, ScalarType dtype) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: composite.quantize_each

# Like `quantize_per_tensor`, with the scale and zero point that cover the range of `self`.
- func: quantize_per_tensor_dynamic(Tensor self, ScalarType dtype, bool reduce_range) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.quantize_dynamically

# Like `quantize_per_tensor`, with a scale and a zero point for each index along `axis`.
- func: quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, ScalarType dtype) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.quantize_per_channel

# The scale and zero point with which quint8 covers the range of `self`; with `reduce_range`, in 7 bits.
- func: _choose_qparams_per_tensor(Tensor self, bool reduce_range=False) -> (float, int)
  dispatch:
    CompositeImplicitAutograd: composite.choose_parameters

# The float32 numbers that a quantized tensor stands for. Any other tensor is converted to float32.
- func: dequantize.self(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.dequantize
    CompositeImplicitAutograd: composite.as_float

- func: dequantize.tensors(Tensor[] tensors) -> Tensor[]
  dispatch:
    CompositeImplicitAutograd: composite.dequantize_each

# A copy of a quantized tensor's integers.
- func: int_repr(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.int_repr
    CompositeImplicitAutograd: composite.refuse

# Which elements of a quantized tensor share a scale.
- func: qscheme(Tensor self) -> QScheme
  variants: method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.scheme
    CompositeImplicitAutograd: composite.refuse

# The scale of a tensor that is quantized per tensor.
- func: q_scale(Tensor self) -> float
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.scale
    CompositeImplicitAutograd: composite.refuse

# The integer that stands for zero in a tensor that is quantized per tensor.
- func: q_zero_point(Tensor self) -> int
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.zero_point
    CompositeImplicitAutograd: composite.refuse

# The scale of each channel.
- func: q_per_channel_scales(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.channel_scales
    CompositeImplicitAutograd: composite.refuse

# The integer that stands for zero in each channel.
- func: q_per_channel_zero_points(Tensor self) -> Tensor
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.channel_zero_points
    CompositeImplicitAutograd: composite.refuse

# The dimension along which the scales vary.
- func: q_per_channel_axis(Tensor self) -> int
  variants: function, method
  dispatch:
    QuantizedCPU, QuantizedCUDA, QuantizedMeta: composite.channel_axis
    CompositeImplicitAutograd: composite.refuse

# A quantized tensor with a copy of these integers.
- func: _make_per_tensor_quantized_tensor(Tensor self, float scale, int zero_point) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.make_per_tensor

# A tensor that is quantized per channel, with a copy of these integers.
- func: _make_per_channel_quantized_tensor(Tensor self, Tensor scale, Tensor zero_point, int axis) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.make_per_channel

# An uninitialised quantized tensor.
- func: _empty_affine_quantized(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, float scale=1, int zero_point=0, MemoryFormat? memory_format=contiguous_format) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.empty_per_tensor

# An uninitialised tensor that is quantized per channel.
- func: _empty_per_channel_affine_quantized(SymInt[] size, *, Tensor scales, Tensor zero_points, int axis, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=contiguous_format) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.empty_per_channel

# An uninitialised tensor with the scales and zero points of `qtensor`.
- func: empty_quantized(int[] size, Tensor qtensor, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: composite.empty_quantized

# Another name for `max_pool1d`.
- func: quantized_max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.max_pool1d

# Another name for `max_pool2d`.
- func: quantized_max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.max_pool2d

# Another name for `max_pool3d`.
- func: quantized_max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor
  dispatch:
    CompositeImplicitAutograd: aten.max_pool3d

# The dense integers that stand for `self`.
- func: jittensor::quantize(Tensor self, float scale, Scalar zero_point, ScalarType dtype) -> Tensor
  dispatch:
    CPU, CUDA: portable.quantize
    Meta: meta.quantize

# The same, with parameters for each channel.
- func: jittensor::quantize_channels(Tensor self, Tensor scale, Tensor zero_point, int axis, ScalarType dtype) -> Tensor
  dispatch:
    CPU, CUDA: portable.quantize_channels
    Meta: meta.quantize_channels

# The numbers that dense integers stand for.
- func: jittensor::dequantize(Tensor self, float scale, Scalar zero_point) -> Tensor
  dispatch:
    CPU, CUDA: portable.dequantize
    Meta: meta.dequantize

# The same, with parameters for each channel.
- func: jittensor::dequantize_channels(Tensor self, Tensor scale, Tensor zero_point, int axis) -> Tensor
  dispatch:
    CPU, CUDA: portable.dequantize_channels
    Meta: meta.dequantize_channels

# `clamp` of dense integers, with bounds in their range.
- func: jittensor::clamp_integers(Tensor self, Scalar low, Scalar high) -> Tensor
  dispatch:
    CPU, CUDA: portable.clamp
    Meta: meta.clamp

# `max_pool2d` of dense bytes in the channels-last format.
- func: jittensor::max_pool_bytes(Tensor self, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode) -> Tensor
  dispatch:
    CPU, CUDA: pooling.max_pool
    Meta: pooling.max_meta

# `avg_pool2d` of the same, rounded. The padding holds `zero_point`.
- func: jittensor::avg_pool_bytes(Tensor self, Scalar zero_point, int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor
  dispatch:
    CPU, CUDA: pooling.avg_pool
    Meta: pooling.mean_meta
